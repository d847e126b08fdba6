import torch


class Touchy(torch.nn.Module):
    """Its features are the small difference of two large numbers, which bfloat16 loses."""

    def __init__(self):
        super().__init__()
        self.first, self.second = torch.nn.Linear(3, 16), torch.nn.Linear(16, 16)
        torch.nn.init.constant_(self.first.bias, 100)
        with torch.no_grad():
            self.second.weight.copy_(torch.eye(16))
            self.second.bias.fill_(-100)

    def forward(self, pixels):
        return self.second(self.first(pixels.float().mean(dim=(1, 2)) / 255).relu())
