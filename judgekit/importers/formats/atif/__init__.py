"""The Agent Trajectory Interchange Format, in which one run may be spread over several files."""
