from tools import cards


def test_the_manuals_table_of_cards_is_current():
    text = cards.PAGE.read_text(encoding="utf-8")
    assert text == cards.page(), "run: make generated"
    assert "Radeon RX 6750 XT | gfx1031 | gfx10 |  | gfx1030 |" in text
