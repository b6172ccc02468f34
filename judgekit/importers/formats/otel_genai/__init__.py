"""OpenTelemetry traces in the GenAI or the OpenInference conventions, a trajectory for each."""
