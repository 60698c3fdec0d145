"""A network of one's own: any module that is made from a count of classes, and gives logits."""

from torch import nn


class TinyNet(nn.Module):
    def __init__(self, classes, width=64):
        super().__init__()
        layers = []
        for inputs, outputs in ((3, width), (width, 2 * width)):
            layers += [nn.Conv1d(inputs, outputs, 1), nn.BatchNorm1d(outputs), nn.ReLU()]
        self.per_point, self.last = nn.Sequential(*layers), nn.Linear(2 * width, classes)

    def forward(self, clouds):
        # This one takes (B, 3, n). (B, n, 3) would do as well.
        return self.last(self.per_point(clouds).amax(2))
