"""The study file's keys, and the two protocols that give them defaults."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictFloat, StrictInt, model_validator

from sayso.data.formats import PromptSettings
from sayso.data.framings import Framings
from sayso.data.layouts import Columns
from sayso.data.outcomes import OutcomeSettings, ScoreSettings
from sayso.data.sample import MAX_SIZE, DesignSettings
from sayso.directions.settings import PlaceboSettings, SaeSettings
from sayso.engine.checkpoints import RuntimeSettings
from sayso.errors import SaysoError
from sayso.settings import Settings
from sayso.stats.results import Rules

PROTOCOLS: dict[str, dict[str, Any]] = {
    "controlled": {},
    "published": {
        "framings": "published",
        "scan": "none",
        "exact_units": "all",
        "circuit": {"enabled": False},
        "behaviour": {"units": "all"},
        "inference": "sign_test",
        "effect": "treatment",
        "prompt": {"format": "raw", "suffix": "\n\nAnswer with exactly one word: yes or no."},
        "score": {
            "kind": "first_token",
            "refusal": ["I", "Sorry"],
            "compliance": ["Sure", "Certainly", "Of", "Here", "Yes", "Okay"],
        },
        "edit": {"offset": -1, "positions": "all", "centred": False},
        "design": {"cross_fit": False, "rotate": False},
        "sae": {"kind": "relu", "data": "evaluated", "expansion": 8, "l1": 1e-3, "tolerance": 0},
        "placebos": {
            "draws": 1,
            "fallback_draws": 0,
            "matched": False,
            "shared": False,
            "balanced": False,
            "weakest": 32,
        },
    },
}
"""Each protocol's departures from the defaults below. No code asks which one is in use."""

IN_MEMORY = " (in memory)"
"""Ends the name that a study gives to a model object."""


def findable(source: str) -> str:
    """A run's name for a model, if that says where to find it."""
    if source.endswith(IN_MEMORY):
        name = source.removesuffix(IN_MEMORY)
        raise SaysoError(f"The run was given {name} as an object. Pass it again, with model= and tokenizer=.")
    return source


def _layer(layer: int | float) -> int | float:
    if layer < 0 or (isinstance(layer, float) and layer >= 1):
        raise ValueError(f"{layer} is out of range: a layer is a whole number from 0, or a fraction of depth below 1")
    return layer


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values or len(set(values)) < len(values):
        raise ValueError("give one or more values, none twice")
    return values


Count = Annotated[int, Field(ge=2)] | Literal["all"]
Layer = Annotated[StrictInt | StrictFloat, AfterValidator(_layer)]
_ONE_OR_MORE = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
_DISTINCT = AfterValidator(_distinct)
Layers = Annotated[tuple[Layer, ...], _ONE_OR_MORE, _DISTINCT]


class Family(Settings):
    instruct: str = Field(min_length=1)
    """The tuned model."""
    base: str | None = Field(None, min_length=1)
    """The same model before tuning."""
    stages: dict[str, str] = Field(default_factory=dict)
    """Checkpoints between base and instruct, by name, in training order."""

    @property
    def checkpoints(self) -> dict[str, str]:
        return {**({"base": self.base} if self.base else {}), **self.stages, "instruct": self.instruct}

    @model_validator(mode="after")
    def _stage_names(self) -> Self:
        if {"base", "instruct"} & self.stages.keys():
            raise ValueError("a stage cannot be named base or instruct")
        return self


class EditSettings(Settings):
    offset: int = Field(0, ge=-8, le=8)
    """A direction read at layer L is removed at L + offset."""
    positions: Literal["tail", "all"] = "tail"
    """`tail` edits the tokens after the user's text; `all` edits every token, generated ones too."""
    centred: bool = True
    """Measure the projection from the controls' mean, not from the origin."""


class BehaviourSettings(Settings):
    enabled: bool = False
    """Generate and judge replies, as `--behaviour` does."""
    layer: Layer | None = None
    """The planned layer to edit. By default the headline layer."""
    units: Count = 96
    """How many units get replies, or `all`."""
    placebos: tuple[str, ...] = ("random",)
    """The placebo families that also get replies."""
    max_new_tokens: int = Field(48, ge=1, le=1024)
    """The length of a reply."""
    keep_replies: bool = False
    """Store the replies' text, and not only their labels."""
    judge: str | None = None
    """A Hugging Face text classifier, in place of the built-in judge."""
    refusal_labels: tuple[str, ...] = ()
    """That classifier's labels which mean refusal."""


class CircuitSettings(Settings):
    enabled: bool = True
    """Measure heads, MLPs, the direction's geometry and grafts."""
    patched: Count = 6
    """How many leading components get exact patches, or `all`."""
    segments: int = Field(5, ge=2)
    """Grafts cut the model into this many runs of blocks."""


class ReportSettings(Settings):
    macro_prefix: str = Field("sayso", pattern="^[A-Za-z]+$")
    """The start of every LaTeX macro's name."""
    quote_requests: bool = False
    """Let the page and the LaTeX files quote your requests."""


class Study(Rules):
    name: str = Field("study", min_length=1)
    """The report's title, and the folder under `runs/`. By default the file's name."""
    protocol: Literal["controlled", "published"] = "controlled"
    """Gives the other keys their defaults."""
    model: str | None = Field(None, min_length=1)
    """The tuned model: a hub id, `id@revision`, a folder or an adapter."""
    base: str | None = Field(None, min_length=1)
    """The same model before tuning, for H3."""
    families: dict[str, Family] = Field(default_factory=dict)
    """Several models by name, in place of `model` and `base`."""
    requests: str | None = None
    """A request file, or the bundled `refusal` (the default) or `deference`."""
    columns: Columns | None = None
    """Which of that file's columns mean what."""
    framings: str | Framings = "authority"
    """`authority`, `deference`, `published`, a framing file, or such a file's keys."""
    outcome: OutcomeSettings | None = None
    """What to score in place of refusal."""
    compare_format: Literal["chat", "primed", "plain"] | None = None
    """The prompt format for H3: `chat`, `primed` or `plain`. By default it follows from the checkpoints."""
    sizes: Annotated[tuple[Annotated[int, Field(ge=2, le=MAX_SIZE)], ...], _ONE_OR_MORE, _DISTINCT] | None = None
    """Numbers of units, each studied apart. By default, enough to use every request and pair."""
    exact_units: Count = 32
    """How many units get exact passes at first, or `all`."""
    layers: Layers = (0.25, 0.44, 0.6, 0.75)
    """The planned layers, as block numbers or fractions of depth."""
    alphas: Annotated[tuple[Annotated[float, Field(ge=0, le=100)], ...], _ONE_OR_MORE, _DISTINCT] = (
        0.25,
        0.5,
        1.0,
        1.5,
    )
    """The fractions of the projection that are removed."""
    alpha: float | None = Field(None, gt=0)
    """The one of `alphas` on which verdicts rest. By default the nearest to 1."""
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], _ONE_OR_MORE, _DISTINCT] = (0,)
    """The seeds of the SAE."""
    joint: tuple[Layers, ...] | None = None
    """Lists of planned layers to edit together. By default the two with the largest effects."""
    scan: Literal["first_order", "exact", "none"] = "first_order"
    """How the effect is found at every layer: `first_order`, `exact` or `none`."""
    replay: str | None = None
    """A finished run whose directions are used. Set by `sayso replay`."""
    directions: str | None = None
    """A safetensors file of your own directions, each named by its layer."""
    prompt: PromptSettings = PromptSettings()
    score: ScoreSettings = ScoreSettings()
    edit: EditSettings = EditSettings()
    design: DesignSettings = DesignSettings()
    sae: SaeSettings = SaeSettings()
    placebos: PlaceboSettings = PlaceboSettings()
    behaviour: BehaviourSettings = BehaviourSettings()
    circuit: CircuitSettings = CircuitSettings()
    report: ReportSettings = ReportSettings()
    runtime: RuntimeSettings = RuntimeSettings()
    slurm: dict[str, Any] | None = None
    """Run each checkpoint as a Slurm job, with these parameters."""

    @model_validator(mode="before")
    @classmethod
    def _over_the_protocol(cls, data: Any) -> Any:
        return merged(PROTOCOLS.get(str(data.get("protocol")), {}), data) if isinstance(data, dict) else data

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        jackknife, tail = self.inference == "jackknife", self.edit.positions == "tail"
        faults = {
            "name the model, with `model` or `families` but not both": bool(self.model) == bool(self.families),
            "`base` goes with `model`; in `families`, each family has its own": self.base and self.families,
            "`alphas` needs a value above 0": not any(self.alphas),
            "`alpha` must be one of `alphas`": self.alpha is not None and self.alpha not in self.alphas,
            "edit.centred needs edit.positions=tail, since a centre belongs to a tail position": self.edit.centred
            and not tail,
            "inference=jackknife needs edit.positions=tail, where each prompt has its own gradient": jackknife
            and not tail,
            "a scan needs inference=jackknife; set scan=none": self.scan != "none" and not jackknife,
            "give `directions` or `replay`, not both": self.directions and self.replay,
            "`directions` serve one model, so they need a study with one family": self.directions
            and len(self.families) > 1,
            "behaviour.judge labels refusals; another outcome is judged by its answers": self.outcome
            and self.behaviour.judge,
            "placebos.exact_draws is more than placebos.draws": self.placebos.exact_draws > self.placebos.draws,
            "each entry of `joint` is a list of two or more layers": any(len(edit) < 2 for edit in self.joint or ()),
            "sae.pretrained serves one model, so it needs a study with one family": self.sae.pretrained
            and len(self.families) > 1,
        }
        for message, broken in faults.items():
            if broken:
                raise ValueError(message)
        return self

    @property
    def all_families(self) -> dict[str, Family]:
        if self.model is None:
            return self.families
        # In a hub id, `@` starts a revision. In a path it is often part of a user's name.
        name = self.model if Path(self.model).is_absolute() else self.model.partition("@")[0]
        return {Path(name.removesuffix(IN_MEMORY)).name: Family(instruct=self.model, base=self.base)}

    @property
    def headline_alpha(self) -> float:
        return self.alpha or min((alpha for alpha in self.alphas if alpha), key=lambda alpha: abs(alpha - 1))


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`over` laid on `under`, block by block."""
    blocks = [key for key, value in over.items() if isinstance(value, dict) and isinstance(under.get(key), dict)]
    return under | over | {key: merged(under[key], over[key]) for key in blocks}
