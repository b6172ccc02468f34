"""litellm, kept off the network and out of the user's terminal. Importing this takes seconds."""

import logging
import os
import warnings

# Without these, importing litellm fetches a price list and loads any .env file that it finds.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
os.environ.setdefault("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True")
os.environ.setdefault("LITELLM_MODE", "PRODUCTION")

import litellm
from instructor import Mode
from instructor.processing.response import handle_response_model
from litellm.litellm_core_utils.logging_worker import GLOBAL_LOGGING_WORKER

__all__ = ["GLOBAL_LOGGING_WORKER", "Mode", "handle_response_model", "hush", "litellm"]


def hush() -> None:
    """Call this for each run, as a caller's `catch_warnings` takes the filter away again."""
    litellm.suppress_debug_info = True  # Its banner goes to standard output.
    if "LITELLM_LOG" not in os.environ:  # It repeats a notice for every call.
        logging.getLogger("LiteLLM").setLevel(logging.ERROR)
    # About litellm's own types, which pydantic builds at their first use.
    warnings.filterwarnings("ignore", r".* on TypedDict class .* `ReadOnly`", module="pydantic")
