"""Statements that hold other statements. Every loop has a bound."""

from engine.generator.warp import ballot

MAX_DEPTH = 3
NESTING = set()


def nesting(make):
    """Marks a statement that holds others."""
    NESTING.add(make)
    return make


def statements(body, count=None):
    if count is None:
        count = body.rng.randint(1, 4)
    weights = body.weights
    if body.place.depth >= MAX_DEPTH:
        weights = {make: weight for make, weight in weights.items() if make not in NESTING}
    for make in body.rng.choices(list(weights), list(weights.values()), k=count):
        if body.kernel.budget > 0:
            body.kernel.budget -= 1
            make(body)


def choose_uniform(body):
    """Whether a region is to be steered by uniform values, and the changes to its Place."""
    if body.chance(0.4):
        return True, {}
    return False, {"whole_block": False, "member_mask": None}


@nesting
def branch(body):
    uniform, changes = choose_uniform(body)
    taken = body.uniform_condition() if uniform else body.condition()
    sides = [changes, changes]
    if not uniform and body.place.member_mask and body.chance(0.4):
        member_masks = [
            ballot(body, f"{sign}{taken}", body.place.member_mask) for sign in ("", "!")
        ]
        sides = [{**changes, "member_mask": member_mask} for member_mask in member_masks]
    other, join = body.new("L"), body.new("L")
    body.emit(f"@!{taken} bra", other)
    with body.inside(**sides[0]):
        statements(body)
    body.emit("bra", join)
    body.label(other)
    with body.inside(**sides[1]):
        statements(body, body.pick(0, None))
    body.label(join)


@nesting
def loop(body):
    uniform, changes = choose_uniform(body)
    source = body.uniform() if uniform else body.pick(body.linear, body.word, body.uniform)()
    trips = body.pick(body.below(source, 4), body.below(source, 7), 3)
    counter = body.let("r", "mov.u32", 0)
    top, end = body.new("L"), body.new("L")
    member_mask = None
    if not uniform and body.place.member_mask and body.chance(0.3):
        changes["member_mask"] = member_mask = body.let("r", "mov.b32", body.place.member_mask)
    elif not uniform:
        changes["leave"] = end

    def test():
        goes_on = body.let("p", "setp.lt.u32", counter, trips)
        if member_mask:
            body.emit("vote.sync.ballot.b32", member_mask, goes_on, member_mask)
        return goes_on

    tests_first = body.chance(0.5)
    body.label(top)
    if tests_first:
        body.emit(f"@!{test()} bra", end)
    with body.inside(**changes):
        body.counters.append(counter)
        body.values["r"].append(counter)
        if uniform:
            body.uniforms.append(counter)
        statements(body)
    body.emit("add.u32", counter, counter, 1)
    body.emit("bra" if tests_first else f"@{test()} bra", top)
    body.label(end)
    # The same in all lanes while they loop, but not once they have left at different times.
    body.counters.append(counter)
    body.keep(counter)


@nesting
def tangle(body):
    """Blocks that jump to each other at random, which makes loops with several entries."""
    uniform, changes = choose_uniform(body)
    nodes, end = [body.new("L") for _ in range(body.rng.randint(2, 4))], body.new("L")
    if not uniform:
        changes["leave"] = end
    fuel = body.let("r", "mov.u32", body.rng.randint(2, 7))

    def jump():
        if body.chance(0.2):
            targets = body.new("L")
            body.lines.append(
                f"{targets}: .branchtargets {', '.join(body.rng.choices(nodes, k=4))};"
            )
            body.emit("brx.idx", body.below(body.uniform() if uniform else body.word(), 4), targets)
            return
        taken = body.uniform_condition() if uniform else body.condition()
        body.emit(f"@{taken} bra", body.rng.choice(nodes))
        if body.chance(0.5):
            body.emit("bra", body.rng.choice(nodes))

    jump()
    for node in nodes:
        body.label(node)
        with body.inside(**changes):
            (body.uniforms if uniform else body.values["r"]).append(fuel)
            statements(body, body.rng.randint(0, 2))
            body.emit("sub.u32", fuel, fuel, 1)
            body.emit(f"@{body.let('p', 'setp.eq.u32', fuel, 0)} bra", end)
            jump()
    body.label(end)
    body.keep(fuel)


def leave(body):
    # A lane that left its member mask would keep the others waiting.
    if body.place.leave and not body.place.member_mask:
        body.emit(f"@{body.condition()} bra", body.place.leave)


def finish_early(body):
    if body.kernel.exits:
        rarely = body.let("p", "and.pred", body.condition(), body.condition())
        body.emit(f"@{rarely} bra", body.ending)


STATEMENTS = {branch: 4, loop: 3, tangle: 1, leave: 2}
