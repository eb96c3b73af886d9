"""Random memory-bound programs: any axes reduced, any order in memory, axes of 1 to 2^24."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from string import ascii_lowercase

from programs import builder
from programs import functions as f
from programs.builder import BF16, BYTES, F16, F32, Results, Shape, Tensor, Value, apply

LONGEST_AXIS = 1 << 24
SECTOR_BYTES = 32
SHAPES_TRIED = 20


@dataclass(frozen=True)
class Form:
    compute: Callable[..., Results]  # Of a value and the reduced axes.
    weight: int  # How often it is drawn.
    reduces: bool = True
    returns_to_data: bool = True  # The data is needed again once the reduction is known.
    has_backward: bool = True


def logsumexp(x: Value, *axes: int) -> Results:
    largest = x.reduce("max", axes)
    return [apply("math.log", f.exp(x - largest).sum(*axes)) + largest]


def only_reduces(compute: Callable[..., Results], weight: int) -> Form:
    return Form(compute, weight, returns_to_data=False, has_backward=False)


FORMS = {
    "norm": Form(lambda x, *axes: [f.standardize(x, *axes)], 7),
    "rms": Form(lambda x, *axes: [f.rms(x, *axes)], 4),
    "softmax": Form(lambda x, *axes: [f.softmax(x, *axes)], 3),
    "log_softmax": Form(lambda x, *axes: [f.log_softmax(x, *axes)], 1),
    "quantize": Form(f.quantize, 1, has_backward=False),
    "sum": only_reduces(lambda x, *axes: [x.sum(*axes)], 3),
    "max": only_reduces(lambda x, *axes: [x.reduce("max", axes)], 1),
    "moments": only_reduces(f.variance_and_mean, 1),
    "logsumexp": only_reduces(logsumexp, 1),
    "pointwise": Form(lambda x: [x], 5, reduces=False, returns_to_data=False),
}
ACTIVATIONS = [f.relu, f.silu, f.gelu]


@dataclass
class Drawn:
    """Its axes are in the order in which the first input lies in memory, the fastest last."""

    form: str
    element: str
    reduced: Shape
    orders: list[Shape]  # Of each full-size input: x, and perhaps one that is added to it.
    result_order: Shape  # A backward program's incoming gradient has it too.
    weight_axes: Shape | None  # Those along which a scale and a shift vary.
    activation: Callable[[Value], Value] | None
    is_backward: bool
    shape: Shape = ()

    def forward(self, *inputs: Value) -> Results:
        pairs = zip(inputs, self.orders, strict=False)
        x, *added = (value.transpose(*builder.inverse(order)).to(F32) for value, order in pairs)
        y, *others = FORMS[self.form].compute(sum(added, x), *self.reduced)
        if weights := inputs[len(self.orders) :]:
            y = y * weights[0] + weights[1]
        y = self.activation(y) if self.activation else y
        return [
            (y.to(self.element) if y.element == F32 else y).transpose(*self.result_order),
            *others,
        ]

    def inputs(self) -> list[Tensor]:
        orders = [self.result_order] * self.is_backward + self.orders
        shapes = [tuple(self.shape[axis] for axis in order) for order in orders]
        if self.weight_axes is not None:
            sizes = enumerate(self.shape)
            shapes += [tuple(size if d in self.weight_axes else 1 for d, size in sizes)] * 2
        return [Tensor(shape, self.element) for shape in shapes]

    def write(self) -> str:
        layer = builder.backward(self.forward) if self.is_backward else self.forward
        return builder.write(layer, self.inputs())

    def tensor_bytes(self) -> int:
        return math.prod(self.shape) * BYTES[self.element]

    def moved_bytes(self) -> int:
        """A little less, where there are small results."""
        inputs = self.inputs()
        read = sum(math.prod(tensor.shape) for tensor in inputs) * BYTES[self.element]
        if self.is_backward:
            return 2 * read - self.tensor_bytes()
        form = FORMS[self.form]
        kept = math.prod(size for d, size in enumerate(self.shape) if d not in self.reduced)
        return read + (self.tensor_bytes() if form.returns_to_data else kept * BYTES[self.element])

    def set_bytes(self, order: Shape) -> int:
        """Of the sectors of memory that one reduction touches in a tensor."""
        run = BYTES[self.element]
        for axis in reversed(order):
            if axis not in self.reduced and self.shape[axis] > 1:
                break
            run *= self.shape[axis]
        touched = math.prod(self.shape[axis] for axis in self.reduced) * BYTES[self.element]
        return min(touched * max(SECTOR_BYTES, run) // run, self.tensor_bytes())

    def reread_bytes(self, capacity: int) -> int:
        """What must be read again if `capacity` bytes stay on the chip.

        A mean with its variance is one reduction, and so is a maximum with its sum of powers. A
        backward program has a second one, of the gradient.
        """
        reads = [self.orders] * FORMS[self.form].returns_to_data
        reads += [[*self.orders, self.result_order]] * (bool(reads) and self.is_backward)
        lost = (orders for orders in reads if sum(map(self.set_bytes, orders)) > capacity)
        return sum(map(len, lost)) * self.tensor_bytes()

    def describe(self) -> str:
        """As in "norm bf16 8x*64 ab+ba>ab w=b": a star marks a reduced axis."""

        def letters(axes: Shape) -> str:
            return "".join(ascii_lowercase[axis] for axis in axes)

        sizes = "x".join("*" * (d in self.reduced) + str(n) for d, n in enumerate(self.shape))
        words = [self.element, sizes]
        words.append(f"{'+'.join(map(letters, self.orders))}>{letters(self.result_order)}")
        words += [f"w={letters(self.weight_axes)}"] if self.weight_axes is not None else []
        return " ".join(words + ([self.activation.__name__] if self.activation else []))


def draw_size(rng: random.Random, near: float) -> int:
    """A power of two, a round number or any number."""
    grain = 1 << max(round(math.log2(near)) - rng.choice([0, 0, 2, 3, 30, 30]), 0)
    return max(round(near / grain), 1) * grain


def draw_shape(rng: random.Random, rank: int, elements: float) -> Shape:
    sizes = []
    for left in range(rank, 1, -1):
        most = 8 if rng.random() < 0.25 else elements ** min(2 / left, 0.8)
        sizes.append(draw_size(rng, max(most, 1) ** rng.random()))
        elements /= sizes[-1]
    sizes.append(draw_size(rng, max(elements, 1)))
    rng.shuffle(sizes)
    return tuple(sizes)


def draw_axes(rng: random.Random, rank: int, most: int) -> Shape:
    return tuple(sorted(rng.sample(range(rank), rng.randint(min(1, most), most))))


def draw_order(rng: random.Random, rank: int, chance: float) -> Shape:
    return tuple(rng.sample(range(rank), rank) if rng.random() < chance else range(rank))


def draw_structure(rng: random.Random) -> Drawn:
    name = rng.choices(list(FORMS), [form.weight for form in FORMS.values()])[0]
    form, rank = FORMS[name], rng.choice([1, *[2] * 6, *[3] * 8, *[4] * 5])
    shuffles = 0.25 if form.reduces else 0.6
    takes_weights = name in ("norm", "rms", "pointwise")
    most_reduced = rank if rank == 1 or rng.random() < 0.15 else rank - 1
    return Drawn(
        form=name,
        element=rng.choice([BF16, BF16, F16, F32, F32]),
        reduced=draw_axes(rng, rank, most_reduced) if form.reduces else (),
        orders=[tuple(range(rank)), *[draw_order(rng, rank, shuffles)] * (rng.random() < 0.3)],
        result_order=draw_order(rng, rank, shuffles),
        weight_axes=draw_axes(rng, rank, rank - 1)
        if takes_weights and rng.random() < 0.8
        else None,
        activation=rng.choice(ACTIVATIONS) if takes_weights and rng.random() < 0.4 else None,
        is_backward=form.has_backward and rng.random() < 0.35,
    )


def draw(seed: int, index: int, least_bytes: float, most_bytes: float) -> Drawn:
    """The same program for the same arguments."""
    rng = random.Random(f"{seed} {index}")
    while True:
        drawn = draw_structure(rng)
        for _ in range(SHAPES_TRIED):
            wanted = least_bytes * (most_bytes / least_bytes) ** rng.random()
            drawn.shape = draw_shape(
                rng, len(drawn.result_order), wanted / BYTES[drawn.element] / 3
            )
            if (
                max(drawn.shape) <= LONGEST_AXIS
                and least_bytes <= drawn.moved_bytes() <= most_bytes
            ):
                return drawn
