"""The pblocks that the flow makes, against the table's rule that the longest path wins."""

from design import cards

POOLS = [f"u_core/u_storage/u_buffer/{pool}/u_rows" for pool in ("u_to_ssd", "u_to_net")]


def dies(build, design):
    """Return the SLR of each instance that has one. As in Vivado, the last assignment holds."""
    areas = {call.words[0]: call.options["-add"] for call in build.calls("resize_pblock")}
    placed = {}
    for _, _, (pblock, cells) in build.calls("add_cells_to_pblock"):
        for cell in design.find("cell", cells.removeprefix("cell:")):
            inside = [path for path in design.instances if f"{path}/".startswith(f"{cell}/")]
            placed |= dict.fromkeys(inside, int(areas[pblock].removeprefix("SLR")))
    return placed


def test_each_path_of_the_table_ends_on_its_die(build, design):
    placed = dies(build, design)
    for card, floorplan in zip(cards(build), build.board.floorplans, strict=True):
        for die, paths in floorplan.items():
            for path in paths:
                cells = design.find("cell", f"{card}/{path}")
                assert {f"SLR{placed[cell]}" for cell in cells} == {die}


def test_the_pools_leave_the_cores_die_and_nothing_crosses_two_borders(build, design):
    placed, away = dies(build, design), []
    for card in cards(build):
        home = placed[f"{card}/u_core"]
        away.append([abs(placed[f"{card}/{pool}"] - home) for pool in POOLS])
        own = [die for path, die in placed.items() if path.startswith(f"{card}/")]
        assert {abs(die - home) for die in own} == {0, 1}
    # Beside a second core there is room for only one more pool.
    assert away in ([[1, 1]], [[1, 0], [1, 1]])


def test_each_core_has_a_die_to_itself(build, design):
    """So the budget of LUTs for one core, which `make synth` checks, is also that of a die."""
    placed = dies(build, design)
    homes = [placed[path] for path in design.of_module("bridge_core")]
    assert len(set(homes)) == len(homes) == len(cards(build))


def test_every_fifo_between_clocks_has_a_die(build, design):
    assert design.of_module("async_fifo").keys() - dies(build, design).keys() == set()
