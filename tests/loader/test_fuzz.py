from .fuzz import fuzz


def test_damaged_stubs_and_packs_neither_crash_the_parser_nor_give_wrong_code(toolchain, tmp_path):
    for counts in fuzz(toolchain, tmp_path, rounds=600, seed=1):
        # Each of the four outcomes came up, so the damage reaches the checks and gets past some.
        assert len(counts) == 4
        assert min(counts) > 10
