"""`on_ray`: the same judges, answering from a cluster. Importing this does not import Ray."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from judgekit.errors import InputError
from judgekit.extras import require_extra
from judgekit.judges.load import own_settings
from judgekit.judges.protocol import Judge
from judgekit.judges.settings import Settings, members_of
from judgekit.runs.forecast import is_dry_run
from judgekit.runs.ray.settings import has_local_model


@contextmanager
def on_ray(judges: Sequence[Judge], address: str | None = None) -> Iterator[list[Judge]]:
    """Judges that forward to workers, which last as long as the block.

    Without an address, Ray joins the cluster that `RAY_ADDRESS` names or that runs on this
    machine, and otherwise starts one of its own.
    """
    settings = [_settings(judge) for judge in judges]
    # A batch is the provider's work, and only this machine's cache can resume it.
    spread = [each for each in settings if not any(member.batch for member in members_of(each))]
    if not spread or is_dry_run():
        yield list(judges)
        return
    require_extra("ray", needed_by='The executor "ray"')
    from judgekit.runs.ray.cluster import connected
    from judgekit.runs.ray.judge import RemoteJudge
    from judgekit.runs.ray.pool import Pool

    with connected(address), Pool(use_gpus=any(map(has_local_model, spread))) as pool:
        yield [
            RemoteJudge(judge, each, pool) if each in spread else judge
            for judge, each in zip(judges, settings, strict=True)
        ]


def _settings(judge: Judge) -> Settings:
    if settings := own_settings(judge):
        return settings
    raise InputError(
        f"Ray's workers build each judge from its settings, and {judge.name} is an object of "
        'your own. Run it with the executor "local".'
    )
