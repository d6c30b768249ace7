"""One run as pure functions: its start, one epoch, a block of epochs, and its final scores."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from gsn_jax._types import Scalar
from gsn_jax.metric import edge_lengths
from gsn_jax.models import GSN
from gsn_jax.models._base import Model
from gsn_jax.training._inputs import Inputs, Trial, erase_features
from gsn_jax.training._metrics import METRICS, masked_mean

Loss = Callable[[jax.Array, jax.Array], jax.Array]

MAX_BLOCK = 200
HISTORY = ("train_loss", "val_loss", "val")
_BLOW_UP = 1e6  # a training loss this many times the first one (or 1) has diverged


def adam_l2(lr: Scalar, weight_decay: Scalar = 0.0) -> optax.GradientTransformation:
    """Adam with an L2 penalty in the gradient, as in both papers. `optax.adamw` is not that."""
    return optax.chain(optax.add_decayed_weights(weight_decay), optax.adam(lr))


class Knobs(NamedTuple):
    """The settings that are traced, so that changing one compiles nothing."""

    model: dict[str, Any]
    lr: float
    weight_decay: float
    epochs: int
    patience: int


class Best(NamedTuple):
    variables: Any
    val: jax.Array
    val_loss: jax.Array
    epoch: jax.Array


class State(NamedTuple):
    variables: Any
    optimizer: Any
    best: Best
    first_loss: jax.Array
    epoch: jax.Array  # how many have run
    diverged: jax.Array
    done: jax.Array


@dataclass(frozen=True)
class Recipe:
    """The settings that shape the program."""

    model: nn.Module
    optimizer: optax.GradientTransformation | None
    loss: Loss
    metric: str
    num_classes: int

    def start(self, trial: Trial, inputs: Inputs, knobs: Knobs) -> State:
        params_key, dropout_key = jax.random.split(jax.random.key(trial.seed))
        inputs = erase_features(inputs, trial)
        keys = {"params": params_key, "dropout": dropout_key}
        variables = dict(self._model(knobs).init(keys, *self._arguments(inputs), train=False))
        if "params" not in variables:
            raise ValueError("the model has no parameters to train")
        variables.pop("intermediates", None)
        zero, inf, no = jnp.int32(0), jnp.float32(jnp.inf), jnp.bool_(False)
        optimizer = self._optimizer(knobs).init(variables["params"])
        return State(variables, optimizer, Best(variables, -inf, inf, zero), inf, zero, no, no)

    def block(
        self, state: State, trial: Trial, inputs: Inputs, knobs: Knobs, count: int
    ) -> tuple[State, jax.Array]:
        """Up to `count` epochs, and a row of HISTORY for each."""
        inputs, first = erase_features(inputs, trial), state.epoch

        def advance(carry: tuple[State, jax.Array]) -> tuple[State, jax.Array]:
            state, history = carry
            after, row = self.epoch(state, trial, inputs, knobs)
            return after, history.at[state.epoch - first].set(row)

        def unfinished(carry: tuple[State, jax.Array]) -> jax.Array:
            return ~carry[0].done & (carry[0].epoch - first < count)

        history = jnp.zeros((MAX_BLOCK, len(HISTORY)), jnp.float32)
        return jax.lax.while_loop(unfinished, advance, (state, history))

    def epoch(
        self, state: State, trial: Trial, inputs: Inputs, knobs: Knobs
    ) -> tuple[State, jax.Array]:
        """One training step and one evaluation."""
        objective = self._objective(state, trial, inputs, knobs)
        params = state.variables["params"]
        (loss, updated), gradient = jax.value_and_grad(objective, has_aux=True)(params)
        updates, optimizer = self._optimizer(knobs).update(
            gradient,
            state.optimizer,
            params,
            value=loss,
            grad=gradient,
            value_fn=lambda p: objective(p)[0],
        )
        variables = {**updated, "params": optax.apply_updates(params, updates)}

        logits = self.logits(variables, inputs, knobs)
        val_loss = self._mean_loss(logits, inputs, trial.val)
        val = METRICS[self.metric](logits, inputs.labels, trial.val)
        loss, val_loss, val = row = jnp.array([loss, val_loss, val], jnp.float32)

        epoch, best = state.epoch + 1, state.best
        first_loss = jnp.where(epoch == 1, loss, state.first_loss)
        finite = jnp.isfinite(row).all() & jnp.isfinite(logits).all()
        diverged = ~finite | (loss > _BLOW_UP * jnp.maximum(jnp.abs(first_loss), 1))
        better = (val > best.val) | ((val == best.val) & (val_loss < best.val_loss))
        best = optax.tree.where(better, Best(variables, val, val_loss, epoch), best)
        done = diverged | (epoch >= knobs.epochs) | (epoch - best.epoch >= knobs.patience)
        return State(variables, optimizer, best, first_loss, epoch, diverged, done), row

    def finish(
        self, variables: Any, trial: Trial, inputs: Inputs, knobs: Knobs
    ) -> tuple[jax.Array, jax.Array | None]:
        """The test score, and for a spring model M/ℓ(Z⁰) on each edge (NaN where ℓ = 0)."""
        inputs = erase_features(inputs, trial)
        test = METRICS[self.metric](
            self.logits(variables, inputs, knobs), inputs.labels, trial.test
        )
        if not isinstance(self.model, GSN):
            return test, None
        springs: Any = self._model(knobs).apply(
            variables, *self._arguments(inputs), method="springs"
        )
        return test, springs.rest / edge_lengths(springs.z0, inputs.graph)

    def logits(self, variables: Any, inputs: Inputs, knobs: Knobs) -> Any:
        return self._model(knobs).apply(variables, *self._arguments(inputs), train=False)

    def footprint(self, state: State, trial: Trial, inputs: Inputs, knobs: Knobs) -> Any:
        """The arrays that a run holds between its forward and backward pass."""
        objective = self._objective(state, trial, erase_features(inputs, trial), knobs)
        return state, jax.vjp(objective, state.variables["params"], has_aux=True)[1]

    def _objective(
        self, state: State, trial: Trial, inputs: Inputs, knobs: Knobs
    ) -> Callable[..., Any]:
        _, dropout_key = jax.random.split(jax.random.key(trial.seed))
        others = {name: value for name, value in state.variables.items() if name != "params"}

        def objective(params: Any) -> tuple[jax.Array, Any]:
            logits, updated = self._model(knobs).apply(
                {**others, "params": params},
                *self._arguments(inputs),
                train=True,
                rngs={"dropout": jax.random.fold_in(dropout_key, state.epoch)},
                mutable=list(others),
            )
            return self._mean_loss(logits, inputs, trial.train), updated

        return objective

    def _mean_loss(self, logits: jax.Array, inputs: Inputs, mask: Any) -> jax.Array:
        expected = (len(mask), self.num_classes)
        if (shape := getattr(logits, "shape", type(logits).__name__)) != expected:
            raise ValueError(f"the model must return logits of shape {expected}, but gave {shape}")
        losses = self.loss(logits, inputs.labels)
        if jnp.shape(losses) != mask.shape:
            raise ValueError(
                f"loss must return one value per node, {mask.shape}, but gave {jnp.shape(losses)}; "
                "fit takes the mean over each split"
            )
        return masked_mean(losses, mask)

    def _model(self, knobs: Knobs) -> nn.Module:
        return self.model.clone(**knobs.model) if knobs.model else self.model

    def _arguments(self, inputs: Inputs) -> tuple[Any, Any]:
        x, graph, _ = inputs
        return x, graph if isinstance(self.model, Model) else graph._replace(nodes=x)

    def _optimizer(self, knobs: Knobs) -> optax.GradientTransformationExtraArgs:
        return optax.with_extra_args_support(
            self.optimizer or adam_l2(knobs.lr, knobs.weight_decay)
        )
