"""GenerativeAgentsCN, the Chinese rewrite of Generative Agents."""
