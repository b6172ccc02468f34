"""Stanford's Generative Agents: a run as the simulator stores it, or compressed for replay."""
