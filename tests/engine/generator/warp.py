"""Statements in which threads synchronise: votes, shuffles and barriers."""

from engine.generator.barriers import barrier
from engine.generator.body import FULL_WARP


def ballot(body, predicate, member_mask):
    return body.let("r", "vote.sync.ballot.b32", predicate, member_mask)


def vote(body):
    if not (member_mask := body.place.member_mask):
        return
    kind, opcode, operand = body.pick(
        ("r", "vote.sync.ballot.b32", body.condition()),
        ("p", f"vote.sync.{body.pick('all', 'any', 'uni')}.pred", body.condition()),
        ("r", f"redux.sync.{body.pick('add.u32', 'min.s32', 'max.u32', 'xor.b32')}", body.word()),
        ("r", "match.any.sync.b32", body.below(body.word(), 4)),
    )
    body.keep(body.let(kind, opcode, operand, member_mask))


def source_lane(body, mode, amount, width):
    """The lane that a shuffle reads, by the manual's pseudocode."""
    first = body.let("r", "and.b32", body.lane, 32 - width)
    if mode == "idx":
        return body.let("r", "or.b32", first, body.let("r", "and.b32", amount, width - 1))
    opcode = {"up": "sub.s32", "down": "add.s32", "bfly": "xor.b32"}[mode]
    lane = body.let("r", opcode, body.lane, amount)
    if mode == "up":
        valid = body.let("p", "setp.ge.s32", lane, first)
    else:
        valid = body.let("p", "setp.lt.s32", lane, body.let("r", "add.s32", first, width))
    return body.let("r", "selp.b32", lane, body.lane, valid)


def shuffle(body, *, apart=False):
    if not (member_mask := body.place.member_mask):
        return
    mode, width = body.pick("up", "down", "bfly", "idx"), body.pick(32, 32, 32, 16, 8, 2)
    amount = body.pick(0, 1, 2, 4, 16, 31)
    if body.chance(0.4):
        amount = body.below(body.pick(body.uniform, body.linear, body.word)(), 32)
    clamp = (32 - width) << 8 | (0 if mode == "up" else 31)
    value = body.register("r")
    if body.chance(0.3):  # Its NaNs have yet to be made canonical.
        value = body.let("f", "add.rn.f32", body.derive("f", body.word()), body.register("f"))
    operands = [value, amount, clamp, member_mask]
    opcode, result = f"shfl.sync.{mode}.b32", body.new("r")
    if apart or body.chance(0.15):  # The lanes arrive at two instructions.
        side, other_value = body.condition(), body.register("r")
        other, join = body.new("L"), body.new("L")
        body.emit(f"@{side} bra", other)
        body.emit(opcode, result, *operands)
        body.emit("bra", join)
        body.label(other)
        body.emit(opcode, result, other_value, *operands[1:])
        body.label(join)
    else:
        body.emit(opcode, result, *operands)
    if member_mask != FULL_WARP or body.kernel.exits or body.kernel.threads % 32:
        # What an absent lane gives is undefined.
        present = ballot(body, body.let("p", "setp.eq.u32", body.lane, body.lane), member_mask)
        bit = body.let("r", "bfe.u32", present, source_lane(body, mode, amount, width), 1)
        result = body.let("r", "mul.lo.u32", result, bit)
    body.keep(result)


def synchronise(body):
    if body.place.whole_block and body.chance(0.5):
        body.uniforms.append(body.let("r", "bar.red.popc.u32", 0, body.condition()))
        body.keep(body.uniforms[-1])
    elif body.place.whole_block:
        barrier(body)
    elif body.place.member_mask and body.chance(0.7):
        body.emit("bar.warp.sync", body.place.member_mask)
    elif nanoseconds := body.pick(0, 10, 1000):
        body.sleep(nanoseconds)
    else:
        body.emit("membar.gl")


STATEMENTS = {vote: 2, shuffle: 3, synchronise: 2}
