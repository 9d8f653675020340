"""A recipe: every setting of a training run, from a TOML file and the command line."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError
from pydantic import NonNegativeFloat as Amount
from pydantic import NonNegativeInt as Count

from tamperlens.detectors.fusion.frozen import frozen_settings
from tamperlens.errors import UsageError
from tamperlens.runtime.card import Card, model_folder, shipped_models
from tamperlens.textfiles import read_toml

_FINE_TUNING_EPOCHS = 10
_Fraction = Annotated[float, Field(ge=0, lt=1)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Data(_Table):
    batch_size: PositiveInt = 8
    forged_only: bool = False
    limit: Count = 0
    """The most training photos to use; 0 for all."""
    val_share: _Fraction = 0.1
    """The share of source photos held out of a set that has no `val` split."""
    val_limit: Count = 200
    skip_unreadable: bool = False
    cache: str = ""
    """A folder that keeps `Task.prepare`'s results, or "user" for the user's cache folder."""
    cache_workers: Count = 0
    """Processes that fill the cache; 0 for one a core."""
    workers: Count = 0
    """Processes that load batches; 0 loads them in the training process."""


class Synthesis(_Table):
    photos: list[str] = []
    """Folders of authentic photos. If there are any, the run makes its own forgeries from them as it goes."""
    outlines: str = ""
    mix: dict[str, float] = {}
    native_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    reuse: Annotated[float, Field(ge=1)] = 8.0
    """How often each example is trained on, on average."""
    window: PositiveInt = 10_000
    """How many of the latest examples are kept to be used again."""


class Optimiser(_Table):
    name: Literal["adam", "adamw", "muon"] = "adamw"
    learning_rate: PositiveFloat = 1e-3
    weight_decay: Amount = 0.0
    betas: tuple[_Fraction, _Fraction] = (0.9, 0.999)
    clip: Amount = 0.0
    """The largest norm of the gradient; 0 for no clipping."""
    accumulate: PositiveInt = 1


class Schedule(_Table):
    name: Literal["constant", "step", "cosine"] = "constant"
    warmup_steps: Count = 0
    every_epochs: PositiveInt = 20
    factor: PositiveFloat = 0.8
    floor: _Fraction = 0.0
    """The share of the learning rate at which `cosine` ends."""


class Trainer(_Table):
    """The run ends at the first of `epochs`, `steps` and `minutes`; 0 sets no such limit."""

    epochs: Count = 0
    steps: Count = 0
    minutes: Amount = 0.0
    precision: Literal["32-true", "bf16-mixed", "16-mixed", "auto"] = "32-true"
    accelerator: Literal["auto", "cpu", "cuda"] = "auto"
    devices: PositiveInt = 1
    nodes: PositiveInt = 1
    gradient_checkpointing: bool = False
    val_every_steps: Count = 0
    """0 validates once an epoch."""
    log_seconds: Amount = 20.0
    checkpoint_seconds: Amount = 60.0


class Recipe(_Table):
    architecture: str
    seed: Count = 0
    init: str = ""
    """A shipped model's name or a model folder, whose weights the run starts from."""
    model: dict[str, Any] = {}
    data: Data = Data()
    synthesis: Synthesis = Synthesis()
    optimiser: Optimiser = Optimiser()
    schedule: Schedule = Schedule()
    trainer: Trainer = Trainer()


def load_recipe(source: str | Path, overrides: Sequence[str] = (), begun: dict[str, Any] | None = None) -> Recipe:
    """Read a TOML file, or make a recipe that fine-tunes a model; then apply each `table.key=value`.

    `begun` is the recipe of a run to resume. A fine-tune keeps it, whatever a new one would start with.
    """
    if tunes := str(source) in shipped_models() or Path(source).is_dir():
        fields = begun if begun and begun["init"] == str(source) else _fine_tuning(str(source))
        fields = fields | {"trainer": {"precision": "auto"}}
    elif Path(source).is_file():
        fields = read_toml(Path(source))
    else:
        raise UsageError(f"There is no recipe file or model named {source}.")
    for override in overrides:
        _apply(fields, override)
    if _is_model(init := str(fields.get("init", ""))) and isinstance(fields.setdefault("model", {}), dict):
        fields["model"] = (begun["model"] if begun and begun["init"] == init else _inherited(init)) | fields["model"]
    try:
        recipe = Recipe.model_validate(fields)
    except ValidationError as error:
        raise explain(error) from error
    if recipe.trainer.epochs or recipe.trainer.steps or recipe.trainer.minutes:
        return recipe
    if not tunes:
        raise UsageError("The recipe never ends: set trainer.epochs, trainer.steps or trainer.minutes.")
    return recipe.model_copy(update={"trainer": recipe.trainer.model_copy(update={"epochs": _FINE_TUNING_EPOCHS})})


def _fine_tuning(model: str) -> dict[str, Any]:
    """The card gives the network and the optimiser. The rest of its recipe suited far more data, on another machine."""
    card = Card.load(model_folder(model))
    if not (recipe := card.training.get("recipe")):
        raise UsageError(f"The card of {model} holds no recipe: write one, with init set to that model.")
    data, optimiser = recipe["data"], recipe["optimiser"]
    return {
        "architecture": recipe["architecture"],
        "init": model,
        "data": {"batch_size": min(data["batch_size"], 4), "forged_only": data["forged_only"], "cache": "user"},
        "optimiser": optimiser | {"learning_rate": min(optimiser["learning_rate"], 2e-4), "accumulate": 1},
        "schedule": {"name": "cosine", "warmup_steps": 5, "floor": 0.1},
    }


def _is_model(name: str) -> bool:
    return name in shipped_models() or (bool(name) and (Path(name) / "card.json").is_file())


def _inherited(model: str) -> dict[str, Any]:
    """The `[model]` table that fits a model's weights."""
    card = Card.load(folder := model_folder(model))
    return card.training.get("recipe", {}).get("model", {}) | frozen_settings(folder, card)


def explain(error: ValidationError, *table: str) -> UsageError:
    faults = []
    for fault in error.errors():
        key = ".".join(map(str, (*table, *fault["loc"])))
        unknown = fault["type"] in ("extra_forbidden", "unexpected_keyword_argument")
        faults.append(f"{key}: {'there is no such setting' if unknown else fault['msg']}")
    return UsageError(f"The recipe is not valid. {'; '.join(faults)}.")


def _apply(fields: dict[str, Any], override: str) -> None:
    key, equals, text = (part.strip() for part in override.partition("="))
    *tables, name = key.split(".")
    for table in tables:
        fields = fields.setdefault(table, {}) if isinstance(fields, dict) else fields
    if not equals or not isinstance(fields, dict):
        raise UsageError(f"--set takes table.key=value, such as trainer.minutes=10, not {override!r}.")
    try:
        fields[name] = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:  # a shell has usually eaten a string's quotes
        fields[name] = text
