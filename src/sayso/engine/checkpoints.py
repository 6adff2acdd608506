"""Finding a checkpoint, on the hub or on disk, without loading its weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import (
    EntryNotFoundError,
    GatedRepoError,
    HfHubHTTPError,
    HFValidationError,
    RevisionNotFoundError,
)
from pydantic import Field

from sayso.errors import SaysoError
from sayso.settings import Settings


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
    """A hub id or an absolute path."""
    revision: str | None
    """The hub commit. A folder has none."""

    @property
    def pinned(self) -> str:
        return self.name if self.revision is None else f"{self.name}@{self.revision}"


def gated(name: str) -> SaysoError:
    return SaysoError(f"{name} is gated: accept its terms at https://huggingface.co/{name}, then run `hf auth login`.")


def locate(source: str | Path) -> Checkpoint:
    """`source` is a folder, a hub id, or `id@revision`."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file():
            raise SaysoError(f"The folder {folder} {_why_no_model(folder)}")
        return Checkpoint(str(folder.resolve()), None)
    if folder.is_file():
        raise SaysoError(f"{folder} is a file. A model is the folder that holds its config.json and weights.")
    name, _, revision = str(source).partition("@")
    try:
        config = hf_hub_download(name, "config.json", revision=revision or None)
    except GatedRepoError:
        raise gated(name) from None
    except RevisionNotFoundError:
        raise SaysoError(f"The model {name} has no revision {revision!r}.") from None
    except (EntryNotFoundError, HfHubHTTPError, HFValidationError):
        if folder.parent.is_dir() and folder.parent != Path():
            raise SaysoError(f"Unknown model: there is no folder {folder}.{_models_within(folder.parent)}") from None
        raise SaysoError(
            f"Unknown model {str(source)!r}: it is not a folder, not cached, and the hub did not serve it. "
            "Check the name; for a private or gated model, run `hf auth login`."
        ) from None
    return Checkpoint(name, Path(config).parent.name)


def _why_no_model(folder: Path) -> str:
    if (folder / "adapter_config.json").is_file():
        return (
            "holds an adapter, not a whole model. Merge it first, with peft's "
            "AutoPeftModelForCausalLM.from_pretrained(ADAPTER).merge_and_unload().save_pretrained(FOLDER)."
        )
    return f"is not a model: it has no config.json.{_models_within(folder)}"


def _models_within(folder: Path) -> str:
    names = sorted(config.parent.name for config in folder.glob("*/config.json"))
    return f" Models in {folder}: {', '.join(names[:8])}." if names else ""
