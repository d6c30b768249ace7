"""What the shipped models have in common: their settings, and how `fit` reads them."""

from typing import Annotated, Any, Literal

import flax.linen as nn

from gsn_jax._settings import Setting, check_settings, declared

Hidden = Annotated[int, Setting("width of the hidden layers", 1)]
Depth = Annotated[int, Setting("number of layers", 1)]
DropoutRate = Annotated[float, Setting("dropout rate", 0, 1, "[)", traced=True)]
NormKind = Annotated[
    Literal["none", "pn", "si", "scs", "batch", "layer"],
    Setting("normalisation before each activation; pn, si and scs are PairNorm"),
]
NormScale = Annotated[float, Setting("PairNorm's scale s", 0, ends="()", traced=True)]


class Model(nn.Module, kw_only=True):
    """A shipped model. It accepts sparse features, and `fit` sets its `num_outputs`."""

    num_outputs: int | None = None

    def __post_init__(self) -> None:
        check_settings(type(self), vars(self))
        super().__post_init__()

    @nn.nowrap
    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in declared(type(self))}

    @nn.nowrap
    def _outputs(self) -> int:
        if self.num_outputs is None:
            name = type(self).__name__
            raise ValueError(f"outside fit, give the number of outputs: {name}(num_outputs=...)")
        return self.num_outputs
