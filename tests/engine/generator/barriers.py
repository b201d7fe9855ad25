"""Barriers, for places that all live threads of the block reach."""


def barrier(body):
    kernel = body.kernel
    if not kernel.exits and kernel.threads % 32 == 0 and body.chance(0.1):
        body.emit("bar.sync", 2, kernel.threads)
        return
    body.emit(body.pick("bar.sync", "barrier.sync"), body.pick(0, 0, 1))


def some_warps(body):
    """A condition that is the same within each warp."""
    warp = body.let("r", "shr.u32", body.thread, 5)
    if body.chance(0.5):
        warp = body.let("r", "add.u32", warp, body.uniform())
    return body.let("p", "setp.eq.u32", body.let("r", "and.b32", warp, body.pick(1, 2, 3, 31)), 0)


def split_barrier(body):
    """The threads arrive at two instructions, by whole warps or not, and may vote there."""
    side = body.pick(some_warps, some_warps, lambda body: body.condition())(body)
    votes = body.new("r") if body.chance(0.4) else None
    other, join = body.new("L"), body.new("L")

    def arrive():
        if votes:
            body.emit("barrier.red.popc.u32", votes, 0, body.condition())
        else:
            body.emit("barrier.sync", 0)

    body.emit(f"@{side} bra", other)
    with body.inside():
        arrive()
    body.emit("bra", join)
    body.label(other)
    with body.inside():
        arrive()
    body.label(join)
    if votes:
        body.uniforms.append(votes)
        body.keep(votes)
