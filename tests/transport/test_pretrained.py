import pytest
import torch
import torchvision
from safetensors.torch import save_file

from geoviz.errors import UserError
from geoviz.transport.pretrained import ResNetFeatures


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"bn1.running_var": None}, "lacks bn1.running_var"),
        ({"layer1.0.se.fc1.weight": torch.zeros(4, 64)}, "also has layer1.0.se.fc1.weight"),
        ({"conv1.weight": torch.zeros(64, 3, 3, 3)}, r"conv1.weight has the shape \[64, 3, 3, 3\]"),
        ({"bn1.bias": torch.full((64,), torch.nan)}, "NaN"),
    ],
)
def test_weights_that_don_t_fit_are_refused(tmp_path, changes, cause):
    tensors = torchvision.models.resnet18().state_dict() | changes
    save_file({key: value for key, value in tensors.items() if value is not None}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=cause):
        ResNetFeatures(str(tmp_path))
