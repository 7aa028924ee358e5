"""The rule that names a profile's bottleneck. docs/reference/bridgectl.md states it."""

from ..api.measurements import Bottleneck, LinkUse, PoolUse, StageShares

NEAR_LIMIT = 0.9
OFTEN = 0.5
ELSEWHERE = "the SSDs or the hosts' queue depth"


def bottleneck(
    links: list[LinkUse], stages: list[StageShares], pools: list[PoolUse], refused: float
) -> Bottleneck:
    def useful(link: LinkUse) -> float:
        # Hosts that are refused for a slow SSD fill the wire with what they send again.
        inbound_wire = link.kind == "wire" and link.name.endswith("_in")
        return link.use * (1 - refused if inbound_wire else 1)

    # A full link also keeps the stages before it busy and the pools short, so links come first.
    link = max(links, key=useful)
    if useful(link) >= NEAR_LIMIT:
        text = f"{link.title}, {link.use:.0%} used"
        return Bottleneck(kind=link.kind, name=link.name, share=link.use, text=text)
    stage = max(stages, key=lambda each: each.busy)
    if stage.busy >= NEAR_LIMIT:
        text = f"the stage {stage.name}, busy in {stage.busy:.0%} of cycles"
        return Bottleneck(kind="stage", name=stage.name, share=stage.busy, text=text)
    pool = max(pools, key=lambda each: each.short)
    if pool.short >= OFTEN:
        text = f"the pool {pool.name}, short in {pool.short:.0%} of cycles"
        return Bottleneck(kind="pool", name=pool.name, share=pool.short, text=text)
    return Bottleneck(kind="elsewhere", name=None, share=None, text=ELSEWHERE)
