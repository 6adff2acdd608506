"""The files of a folder, or of one commit on the hub, read and hashed without downloading any weights."""

import json
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, HFValidationError, RepositoryNotFoundError, RevisionNotFoundError

from sayso.engine.identity import hash_file, remembered
from sayso.errors import SaysoError, one_line


class _HashesHidden(Exception):
    """Until its terms are accepted, a gated repository lists stars in place of hashes."""


@dataclass(frozen=True)
class Repository:
    name: str
    """A hub id or an absolute path."""
    commit: str | None
    """The hub commit. A folder has none."""
    files: dict[str, str | None] = field(compare=False, repr=False)
    """The files at the top level, each with its SHA-256 if the hub lists one."""
    branch: str | None = field(default=None, compare=False)
    """The branch or tag that led to the commit."""

    @classmethod
    def folder(cls, path: Path) -> "Repository":
        return cls(str(path.resolve()), None, _files_in(path))

    @classmethod
    def hub(cls, name: str, revision: str) -> "Repository":
        """Where the hub does not answer, the cache stands in for it."""
        branch = None if re.fullmatch(r"[0-9a-f]{40}", revision) else revision
        commit = revision
        try:
            if branch:
                commit = _newest_commit(name, branch)
            files = remembered(f"{_cache(name)}@{commit}", None, lambda: _listing(name, commit))
        except Exception as error:  # the HTTP library, and so its errors, change with the hub's version
            files = _files_in(_cache(name) / "snapshots" / commit)
            if not files:
                raise hub_error(name, revision, error) from None
        return cls(name, commit, files, branch)

    def path(self, file: str) -> Path:
        """The file on disk, downloaded if need be."""
        if self.commit is None:
            return Path(self.name, file)
        if (cached := _cache(self.name) / "snapshots" / self.commit / file).is_file():
            return cached
        from huggingface_hub import hf_hub_download

        try:
            return Path(hf_hub_download(self.name, file, revision=self.commit))
        except Exception as error:
            raise hub_error(self.name, self.commit, error) from None

    def read(self, file: str) -> dict[str, Any]:
        """A JSON file's object, or an empty one if there is no such file."""
        try:
            content = json.loads(self.path(file).read_bytes()) if file in self.files else {}
        except (OSError, ValueError) as error:
            raise SaysoError(f"Cannot read the {file} of {self.name}: {one_line(error)}") from None
        if not isinstance(content, dict):
            raise SaysoError(f"Cannot read the {file} of {self.name}: it holds no JSON object.")
        return content

    def hashes(self, files: Iterable[str]) -> dict[str, str]:
        names = sorted(files)
        try:
            with ThreadPoolExecutor(4) as pool:
                found = list(pool.map(lambda file: self.files.get(file) or hash_file(self.path(file)), names))
        except OSError as error:
            raise SaysoError(f"Cannot read the files of {self.name}: {one_line(error)}") from None
        return dict(zip(names, found, strict=True))

    def keep_for_offline(self, weights: Iterable[str]) -> None:
        """Let this commit use the large files cached for earlier ones, and point the branch here if it then loads.

        Until then the branch stays at the commit that does load, so that planning never breaks an offline run.
        """
        if self.commit is None:
            return
        cache = _cache(self.name)
        with suppress(OSError, SaysoError):  # the cache may be read-only, or the hub out of reach
            for file, sha256 in self.files.items():
                if sha256 and (cache / "blobs" / sha256).is_file():
                    self.path(file)
            if self.branch:
                ref = cache / "refs" / self.branch
                whole = all((cache / "snapshots" / self.commit / file).is_file() for file in weights)
                if not ref.is_file() or (whole and ref.read_bytes() != self.commit.encode()):
                    ref.parent.mkdir(parents=True, exist_ok=True)
                    ref.write_bytes(self.commit.encode())


def hub_error(name: str, revision: str | None, error: BaseException) -> SaysoError:
    """The true cause of a failed request, in one line."""
    while error.__cause__ is not None and not hasattr(error, "response") and not isinstance(error, HFValidationError):
        error = error.__cause__
    status = getattr(getattr(error, "response", None), "status_code", None)
    if isinstance(error, GatedRepoError | _HashesHidden):
        return SaysoError(
            f"{name} is gated: accept its terms at https://huggingface.co/{name}, then run `hf auth login`."
        )
    if isinstance(error, RevisionNotFoundError):
        return SaysoError(f"The model {name} has no revision {revision!r}.")
    if status == 403:
        return SaysoError(
            f"The hub refused access to {name} (403). Check your token's permissions and any proxy, or give a folder."
        )
    if isinstance(error, RepositoryNotFoundError | HFValidationError) or status in (401, 404):
        return SaysoError(
            f"Unknown model {name!r}: it is not a folder, not cached, and the hub did not serve it. "
            "Check the name; for a private or gated model, run `hf auth login`."
        )
    return SaysoError(f"{name} is not a folder, is not all cached, and could not be fetched: {one_line(error)}")


def _cache(name: str) -> Path:
    return Path(constants.HF_HUB_CACHE, "--".join(["models", *name.split("/")]))


def _files_in(folder: Path) -> dict[str, str | None]:
    return dict.fromkeys(path.name for path in folder.glob("*") if path.is_file())


def _newest_commit(name: str, branch: str) -> str:
    from huggingface_hub import model_info

    try:
        return str(model_info(name, revision=branch, timeout=10).sha)
    except Exception:
        if (ref := _cache(name) / "refs" / branch).is_file():
            return ref.read_text("ascii").strip()
        raise


def _listing(name: str, commit: str) -> dict[str, str | None]:
    from huggingface_hub import RepoFile, list_repo_tree

    files = [entry for entry in list_repo_tree(name, revision=commit) if isinstance(entry, RepoFile)]
    listing = {file.path: file.lfs.sha256 if file.lfs else None for file in files}
    if any("*" in (sha256 or "") for sha256 in listing.values()):
        raise _HashesHidden
    return listing
