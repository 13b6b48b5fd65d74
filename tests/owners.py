"""A network as its owner wrote and trained it, for the tests of fine-tuning."""

import functools

import torch
from torch import nn
from torch.nn import functional as F

from geoviz.data.loading import load_dataset


class DigitNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, 6, 5), nn.BatchNorm2d(6)
        self.conv2, self.bn2 = nn.Conv2d(6, 12, 5), nn.BatchNorm2d(12)
        self.dropout, self.fc = nn.Dropout(0.1), nn.Linear(192, 10)

    def forward(self, x):
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(x))), 2)
        x = F.max_pool2d(F.relu(self.bn2(self.conv2(x))), 2)
        return self.fc(self.dropout(x.flatten(1)))


@functools.cache
def _weights():
    train = load_dataset("mnist-sample").train
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = DigitNet()
        optimizer = torch.optim.Adam(model.parameters(), 0.01)
        for rows in torch.randint(len(train), (120, 32)):
            optimizer.zero_grad()
            F.cross_entropy(model(train.inputs(rows)), train.labels[rows]).backward()
            optimizer.step()
        torch.optim.swa_utils.update_bn([train.limited(2000).inputs()], model)  # as after a long training
    return model.state_dict()


def digit_net():
    model = DigitNet()
    model.load_state_dict(_weights())
    return model.eval()


def save_as_data_parallel(path):
    torch.save({"epoch": 3, "state_dict": nn.DataParallel(digit_net()).state_dict()}, path)
    return path
