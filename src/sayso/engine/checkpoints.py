"""Finding a checkpoint and telling it from every other, without loading its weights or importing torch."""

import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from sayso.engine.identity import essentials, hash_model, hash_tokenizer, hash_values
from sayso.engine.repository import Repository
from sayso.errors import SaysoError
from sayso.settings import Settings

CONFIG, ADAPTER_CONFIG = "config.json", "adapter_config.json"
# In the order in which transformers and peft look for them.
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
_ADAPTER_WEIGHTS = ("adapter_model.safetensors", "adapter_model.bin")
_VOCABULARY = re.compile(r"tokenizer(_config)?\.json|tekken\.json|vocab\.(json|txt)|.*\.(model|tiktoken)")
_TOKENIZER_EXTRA = re.compile(r"merges\.txt|(added_tokens|special_tokens_map)\.json|chat_template\.(jinja|json)")
_STAGE = re.compile(r"checkpoint-(\d+)")


class RuntimeSettings(Settings):
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """`auto` is bfloat16 where the hardware has it, else float32."""
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`auto`, `cpu`, `cuda` or `cuda:N`."""
    device_map: str | dict[str, int | str] | None = None
    """Passed to transformers, to spread a model over devices."""
    trust_remote_code: bool = False
    """Run code that comes with a checkpoint."""
    token_budget: int | None = Field(None, ge=1)
    """Tokens in one pass. By default it follows from the hardware."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """A hub id or an absolute path. For a model in memory, its `name_or_path` or its class's name."""
    revision: str | None
    """The hub commit. A folder has none."""
    label: str = field(compare=False)
    """A name for outputs, which is never a path."""
    weights: str
    """A hash of the content of the weights and config, with any adapter and its base."""
    tokenizer_hash: str
    """A hash of the tokenizer and its chat template."""
    parent: str | None = None
    """An adapter's base, as a source that `locate` takes."""
    # Where loading finds each part.
    files: Repository | None = field(default=None, compare=False, repr=False)
    tokenizer_files: Repository | None = field(default=None, compare=False, repr=False)
    base: "Checkpoint | None" = field(default=None, compare=False, repr=False)
    model: Any = field(default=None, compare=False, repr=False)
    tokenizer: Any = field(default=None, compare=False, repr=False)
    salt: str = field(default="", compare=False, repr=False)
    """Makes `weights` new each time for a model with a user's hooks, since what those do cannot be hashed."""

    @property
    def pinned(self) -> str:
        return self.name if self.revision is None else f"{self.name}@{self.revision}"

    @property
    def in_memory(self) -> bool:
        return self.model is not None

    def check_unchanged(self) -> None:
        """Results are stored under `weights`, so nothing else may be measured under that hash."""
        if self.files is None:
            now = hash_values(hash_model(self.model), self.salt)
        else:
            now = _hash_weights(self.files if self.revision else Repository.folder(Path(self.name)), self.base)
        if now != self.weights:
            raise SaysoError(f"The weights of {self.name} changed after the study was planned. Run it again.")


def locate(source: Any, tokenizer: Any = None) -> Checkpoint:
    """`source` is a folder, a hub id, `id@revision`, or a transformers or peft model with its `tokenizer`."""
    if isinstance(source, str | PathLike):
        found = _stored(_open(str(source)))
    elif hasattr(source, "state_dict") and hasattr(source, "config"):
        if tokenizer is None:
            raise SaysoError("A model in memory needs its tokenizer: pass tokenizer= too.")
        found = _in_memory(source)
    else:
        raise SaysoError(f"A model is a folder, a hub id or a transformers model, not {source!r:.40}.")
    if tokenizer is None:
        return found
    if not isinstance(getattr(tokenizer, "added_tokens_decoder", None), dict):
        raise SaysoError(f"tokenizer= takes one of transformers' own tokenizers, not a {type(tokenizer).__name__}.")
    return replace(found, tokenizer=tokenizer, tokenizer_hash=hash_tokenizer(tokenizer))


def training_stages(folder: str | Path) -> dict[str, str]:
    """The paths of a folder's `checkpoint-N` subfolders, by name, in the order of training."""
    steps = {
        path: int(step[1])
        for path in Path(folder).expanduser().glob("checkpoint-*")
        if (step := _STAGE.fullmatch(path.name)) and _holds_model(path)
    }
    return {path.name: str(path.resolve()) for path in sorted(steps, key=steps.__getitem__)}


def weight_files(files: Repository) -> list[str]:
    """The files that loading reads. An optimiser's state, or a copy in another format, is not among them."""
    if ADAPTER_CONFIG in files.files:
        return [name for name in _ADAPTER_WEIGHTS if name in files.files][:1]
    named = files.read(CONFIG).get("transformers_weights")
    first = [name for name in (named, *_WEIGHTS) if name in files.files][:1]
    if first and first[0].endswith(".index.json"):
        return sorted(set(files.read(first[0]).get("weight_map", {}).values()))
    return first


def _open(source: str) -> Repository:
    folder = Path(source).expanduser()
    if folder.is_dir():
        if _holds_model(folder):
            return Repository.folder(folder)
        if stages := training_stages(folder):
            return Repository.folder(Path([*stages.values()][-1]))
        raise SaysoError(f"The folder {folder} is not a model: it has no config.json.{_models_within(folder)}")
    if folder.is_file():
        raise SaysoError(f"{folder} is a file. A model is the folder that holds its config.json and weights.")
    name, _, revision = source.partition("@")
    no_folder = SaysoError(f"Unknown model: there is no folder {folder}.{_models_within(folder.parent)}")
    if not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name):
        raise no_folder
    try:
        files = Repository.hub(name, revision or "main")
    except SaysoError:
        if folder.parent.is_dir() and folder.parent != Path():
            raise no_folder from None
        raise
    if not {CONFIG, ADAPTER_CONFIG} & files.files.keys():
        raise SaysoError(f"{name} is on the hub, but has no config.json, so it is not a transformers model.")
    return files


def _stored(files: Repository, adapters: tuple[str, ...] = ()) -> Checkpoint:
    base = None
    if ADAPTER_CONFIG in files.files:
        base = _base_of(files, (*adapters, files.name))
    vocabulary = next(filter(_tokenizer_names, _tokenizer_sources(files, base)), None)
    named_revision = f"@{files.branch}" if files.branch not in (None, "main") else ""
    checkpoint = Checkpoint(
        name=files.name,
        revision=files.commit,
        label=files.name + named_revision if files.commit else Path(files.name).name,
        weights=_hash_weights(files, base),
        tokenizer_hash=hash_values(vocabulary and vocabulary.hashes(_tokenizer_names(vocabulary))),
        parent=base.pinned if base else None,
        files=files,
        tokenizer_files=vocabulary,
        base=base,
    )
    files.keep_for_offline(weight_files(files))
    return checkpoint


def _base_of(adapter: Repository, adapters: tuple[str, ...]) -> Checkpoint:
    if any(name in adapter.files for name in _WEIGHTS):
        raise SaysoError(
            f"{adapter.name} holds both whole weights and an adapter_config.json, so the adapter may or may not be "
            "merged already. Keep the adapter's files in a folder of their own."
        )
    config = adapter.read(ADAPTER_CONFIG)
    if not (source := config.get("base_model_name_or_path")):
        raise SaysoError(f"The adapter_config.json of {adapter.name} names no base. Set base_model_name_or_path in it.")
    try:
        files = _open(_as_written_near(adapter, source, config.get("revision")))
    except SaysoError as error:
        raise SaysoError(f"The adapter_config.json of {adapter.name} names the base {source}. {error}") from None
    if files.name in adapters:
        raise SaysoError(f"The adapter_config.json of {adapter.name} leads back to the adapter itself.")
    return _stored(files, adapters)


def _as_written_near(files: Repository, source: str, revision: str | None = None) -> str:
    """A source named in a config. A relative path there starts where training ran, which may be above the folder."""
    starts = [Path(), *Path(files.name).parents] if files.commit is None else [Path()]
    folder = next((start / source for start in starts if _holds_model(start / source)), None)
    return str(folder or (f"{source}@{revision}" if revision else source))


def _hash_weights(files: Repository, base: Checkpoint | None) -> str:
    config = files.read(ADAPTER_CONFIG if base else CONFIG)
    own_code = [name for name in files.files if name.endswith(".py") and "auto_map" in config]
    stops = files.read("generation_config.json").get("eos_token_id")
    content = files.hashes([*weight_files(files), *own_code])
    return hash_values(essentials(config), stops, content, base and base.weights)


def _tokenizer_sources(files: Repository, base: Checkpoint | None) -> Iterator[Repository]:
    """Where a checkpoint's tokenizer may be, the surest place first."""
    yield files
    enclosing = [] if files.commit else [Path(files.name).parent]
    if _STAGE.fullmatch(Path(files.name).name):
        yield from map(Repository.folder, enclosing)
    if base and base.tokenizer_files:
        yield base.tokenizer_files
    if origin := files.read(CONFIG).get("_name_or_path"):
        with suppress(SaysoError):
            yield _open(_as_written_near(files, origin))
    yield from map(Repository.folder, enclosing)


def _tokenizer_names(files: Repository) -> list[str]:
    vocabulary = list(filter(_VOCABULARY.fullmatch, files.files))
    return vocabulary and [*vocabulary, *filter(_TOKENIZER_EXTRA.fullmatch, files.files)]


def _in_memory(model: Any) -> Checkpoint:
    from sayso.engine.hooks import has_users_hooks  # it imports torch

    name = getattr(model, "name_or_path", "") or type(model).__name__
    bases = [config.base_model_name_or_path for config in getattr(model, "peft_config", {}).values()]
    # Only a hub id keeps its slash.
    is_path = Path(name).exists() or not re.fullmatch(r"\w[\w.-]*/[\w.-]+", name)
    label = ((Path(name).name or type(model).__name__) if is_path else name) + ("+adapter" if bases else "")
    salt = uuid.uuid4().hex if has_users_hooks(model) else ""
    weights = hash_values(hash_model(model), salt)
    return Checkpoint(name, None, label, weights, "", next(filter(None, bases), None), model=model, salt=salt)


def _holds_model(folder: Path) -> bool:
    return (folder / CONFIG).is_file() or (folder / ADAPTER_CONFIG).is_file()


def _models_within(folder: Path) -> str:
    names = sorted(config.parent.name for config in folder.glob("*/config.json"))
    return f" Models in {folder}: {', '.join(names[:8])}." if names else ""
