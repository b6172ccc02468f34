"""From the runs and tables that a user names to scores and labels that are joined."""
