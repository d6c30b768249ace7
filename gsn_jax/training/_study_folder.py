"""A study on disk, which processes share. docs/tuning.md describes the format.

A trial is written down when it starts, and its process holds a lock on it until it has a result.
The system frees the locks of a process that dies, so the next one to look takes its trial over.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import filelock

from gsn_jax._settings import declared
from gsn_jax.models._catalog import MODELS
from gsn_jax.training import _folder
from gsn_jax.training._fit import fit
from gsn_jax.training._preset_file import FILE, write_preset
from gsn_jax.training._presets import configure
from gsn_jax.training._resume import differences
from gsn_jax.training._store import Folder
from gsn_jax.training._study import Study, StudyTrial

STUDY = "gsn-study"
_POLL_SECONDS = 0.2

Propose = Callable[[list[StudyTrial]], dict[str, Any] | None]


def load_study(folder: Folder) -> Study:
    """The trials that have finished in a folder of `tune`. It needs no data."""
    path = Path(folder).expanduser()
    if not _folder.record_path(path, STUDY).exists():
        raise FileNotFoundError(f"{path} has no {STUDY}.json; give the folder of tune --out")
    record = _folder.read_record(path, STUDY)
    job, start = record["job"], None
    if job["model"] in MODELS and not job["own code"] and not job["potential"]:
        entries = declared(MODELS[job["model"]]) | declared(fit)
        kept = (entries.keys() & job.keys()) - {"runs", "seed"}
        start = configure(job["model"], {k: job[k] for k in kept if job[k] != entries[k].default})
    trials = [StudyTrial(**trial) for trial in record["trials"]]
    return Study(metric=job["metric"], trials=list(filter(is_finished, trials)), _start=start)


def is_finished(trial: StudyTrial) -> bool:
    return trial.val is not None or trial.fault is not None


class StudyFolder:
    def __init__(self, path: Path, job: dict[str, Any]) -> None:
        if path.exists() and not path.is_dir():
            raise ValueError(f"{path} is a file, but a study is stored in a folder; choose another")
        if (path / FILE).exists() and not _folder.record_path(path, STUDY).exists():
            raise FileExistsError(f"a study would replace {path / FILE}; choose another folder")
        (path / ".gsn-locks").mkdir(parents=True, exist_ok=True)
        self.path, self.job = path, job

    def work(
        self, propose: Propose, run: Callable[[StudyTrial], StudyTrial]
    ) -> Iterator[StudyTrial]:
        """Run trials until `propose` has no more and all have a result, whoever ran them."""
        while True:
            with contextlib.ExitStack() as held:
                with self._lock("study"):
                    trials = self.read()
                    trial = self._claim(trials, propose, held)
                if trial is not None:
                    trial = run(trial)
                    with self._lock("study"):
                        self._write(self.read(), trial)
            if trial is not None:
                yield trial
            elif all(map(is_finished, trials)):
                return
            else:
                time.sleep(_POLL_SECONDS)

    def read(self) -> list[StudyTrial]:
        if not _folder.record_path(self.path, STUDY).exists():
            return []
        record = _folder.read_record(self.path, STUDY)
        if changed := differences(record["job"], self.job):
            raise ValueError(
                f"{self.path} holds a study that differs in {', '.join(changed)}; "
                "repeat its command to go on with it, or choose another folder"
            )
        return [StudyTrial(**trial) for trial in record["trials"]]

    def write_preset(self, model: str, settings: dict[str, Any]) -> None:
        with self._lock("study"):
            write_preset(self.path, model, settings)

    def _claim(
        self, trials: list[StudyTrial], propose: Propose, held: contextlib.ExitStack
    ) -> StudyTrial | None:
        for trial in trials:
            if not is_finished(trial):
                with contextlib.suppress(filelock.Timeout):
                    held.enter_context(self._lock(trial.number).acquire(timeout=0))
                    return trial
        if (values := propose(trials)) is None:
            return None
        trial = StudyTrial(number=len(trials), values=values)
        held.enter_context(self._lock(trial.number))
        self._write(trials, trial)
        return trial

    def _write(self, trials: list[StudyTrial], trial: StudyTrial) -> None:
        trials = [*trials[: trial.number], trial, *trials[trial.number + 1 :]]
        rows = [{k: x for k, x in dataclasses.asdict(t).items() if x is not None} for t in trials]
        _folder.write_record(self.path, STUDY, {"job": self.job, "trials": rows})

    def _lock(self, name: str | int) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / ".gsn-locks" / str(name))
