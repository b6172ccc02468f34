from .forecast import dry_run as dry_run
