import pytest
import torch
from torch import nn

from geoviz.graph.counting import count_multiplications

TOKENS = 5
WIDTH = 8
HIDDEN = 16


@pytest.mark.parametrize(
    ("layer", "shape", "by_hand"),
    [
        (nn.Linear(7, 3), (7,), 7 * 3),
        (nn.Linear(7, 3, bias=False), (4, 7), 4 * 7 * 3),
        (nn.Conv2d(4, 6, 3, stride=2, groups=2), (4, 9, 9), 6 * 4 * 4 * 2 * 3 * 3),
        (
            nn.TransformerEncoderLayer(WIDTH, 2, HIDDEN, batch_first=True),
            (TOKENS, WIDTH),
            4 * TOKENS * WIDTH**2 + 2 * TOKENS**2 * WIDTH + 2 * TOKENS * WIDTH * HIDDEN,
        ),
    ],
)
def test_multiplications_are_those_counted_by_hand(layer, shape, by_hand):
    with torch.inference_mode():
        assert count_multiplications(layer.eval(), torch.rand(2, *shape)) == by_hand


def test_multiplications_under_vmap_are_counted_for_every_input():
    assert count_multiplications(torch.vmap(nn.Linear(7, 3)), torch.rand(10, 7)) == 7 * 3
