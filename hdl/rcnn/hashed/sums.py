"""Pipelined modular sums of a message's fields, and the hash that is made of them."""

from collections.abc import Sequence
from typing import NamedTuple

from myhdl import always, block, modbv

from cuemem.hdl.lib.signals import Logic, Vector, Wire
from cuemem.hdl.lib.wiring import delay_line, extract_field
from cuemem.reference.hashed import compute_multipliers
from cuemem.wire.spec import CoreSpec, split_digits


class Term(NamedTuple):
    """``weight`` times the ``width`` bits of a message from ``low`` up."""

    low: int
    width: int
    weight: int


@block
def modular_adder(clock: Wire, first: Wire, second: Wire, total: Wire, modulus: int) -> Logic:
    """After one cycle, the sum of two residues."""
    width = len(total)

    @always(clock.posedge)
    def add_residues() -> None:
        full_sum = modbv(0)[width + 1 :]
        full_sum[:] = first + second
        if full_sum >= modulus:
            full_sum[:] = full_sum - modulus
        total.next = full_sum[width:]

    return add_residues


@block
def _product_table(clock: Wire, message: Wire, term: Term, product: Wire, modulus: int) -> Logic:
    field = Vector(term.width)
    table = tuple(value * term.weight % modulus for value in range(1 << term.width))

    @always(clock.posedge)
    def look_up_product() -> None:
        product.next = table[field]

    return extract_field(message, field, term.low), look_up_product


@block
def weighted_sum(clock: Wire, message: Wire, terms: Sequence[Term], total: Wire, modulus: int) -> Logic:
    """The sum of ``terms``, after one cycle for the products and one for each level of a tree of adders."""
    level = [Vector(len(total)) for _ in terms]
    logic = [
        _product_table(clock, message, term, product, modulus)
        for term, product in zip(terms, level, strict=True)
    ]
    while len(level) > 1:
        sums = [Vector(len(total)) for _ in level[::2]]
        logic += [
            modular_adder(clock, *operands, modulus)
            for operands in zip(level[::2], level[1::2], sums, strict=False)
        ]
        if len(level) % 2:
            logic.append(delay_line(clock, level[-1], sums[-1]))
        level = sums
    return logic, extract_field(level[0], total)


def _list_hash_terms(spec: CoreSpec, cluster: int) -> list[Term]:
    """The hash is linear, so a wide symbol is multiplied a digit at a time, with one LUT for each bit."""
    terms, weights = [], compute_multipliers(spec.shape)[:, cluster].tolist()
    for lane, size in enumerate(spec.rows):
        shift = 0
        for width in split_digits(size):
            terms.append(Term(lane * spec.lanes["message"][0] + shift, width, weights[lane] << shift))
            shift += width
    return terms


def count_hash_stages(spec: CoreSpec) -> int:
    return 1 + (len(_list_hash_terms(spec, 0)) - 1).bit_length()


@block
def message_hasher(clock: Wire, spec: CoreSpec, message: Wire, neuron: Wire, cluster: int) -> Logic:
    """After ``count_hash_stages`` cycles, the message's neuron in hidden cluster number ``cluster``."""
    return weighted_sum(clock, message, _list_hash_terms(spec, cluster), neuron, spec.columns[cluster])
