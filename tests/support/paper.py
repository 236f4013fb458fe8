"""The paper's network in the authors' checkpoint layout, evaluated the direct way: by selecting each region."""

import torch
import torch.nn.functional as F

BLOCKS = {  # inputs and outputs, in widths, and the encoder level that is merged
    "head_0": (16, 16, 4),
    "G_middle_0": (16, 16, 3),
    "G_middle_1": (16, 16, 3),
    "up_0": (16, 8, 2),
    "up_1": (8, 4, 1),
    "up_2": (4, 2, 0),
    "up_3": (2, 1, None),
}


def authors_weights(size, width):
    random, weights = torch.Generator().manual_seed(0), {}

    def layer(name, *shape, bias=True):
        weight = torch.randn(shape, generator=random)
        weights[f"{name}.weight"] = (weight / weight[0].numel() ** 0.5).half().float()
        if bias:
            weights[f"{name}.bias"] = (0.05 * torch.randn(shape[0], generator=random)).half().float()

    widths = [3, *(width * factor for factor in (1, 2, 4, 8, 8, 8))]
    for level in range(6):
        layer(f"Encoder.pc_{level}", widths[level + 1], widths[level], 3, 3)
    for name in ("fc_mu", "fc_var"):
        layer(f"Encoder.{name}", 256, 8 * width * (size // 64) ** 2)
    layer("fc", 16 * width * (size // 32) ** 2, 256)
    for name, (inputs, outputs, _) in BLOCKS.items():
        inputs, outputs = inputs * width, outputs * width
        layer(f"{name}.conv_block_1.1", outputs, inputs, 3, 3)
        layer(f"{name}.conv_block_2.1", outputs, outputs, 3, 3)
        layer(f"{name}.conv_s", outputs, inputs, 1, 1, bias=False)
        layer(f"{name}.conv_1_1", inputs, inputs + inputs // 2, 1, 1, bias=False)
        layer(f"{name}.conv_1_2", inputs, inputs + inputs // 4, 1, 1, bias=False)
        layer(f"{name}.norm_2.mlp_shared.0", 128, outputs, 1, 1)
        layer(f"{name}.norm_2.mlp_gamma", outputs, 128, 1, 1)
        layer(f"{name}.norm_2.mlp_beta", outputs, 128, 1, 1)
    layer("patchtransmit.conv_w1", width, width, 1, 1)
    layer("patchtransmit.conv_w2", width, width, 1, 1)
    layer("conv_img", 3, width, 3, 3)
    return weights


def direct_painting(weights, image, known, noise):
    """For one sample."""

    def conv(name, x, **options):
        return F.conv2d(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"), **options)

    def linear(name, x):
        return F.linear(x, weights[f"{name}.weight"], weights[f"{name}.bias"])

    def act(x):
        return F.leaky_relu(x, 0.2)

    x, seen, skips = image * known, known, []
    for level in range(6):
        count, bias = F.conv2d(seen, torch.ones(1, 1, 3, 3), stride=2, padding=1), weights[f"Encoder.pc_{level}.bias"]
        raw = conv(f"Encoder.pc_{level}", x * seen, stride=2, padding=1) - bias[:, None, None]
        seen, known = count.clamp(max=1), F.interpolate(known, scale_factor=0.5)
        x = act(F.instance_norm((raw * 9 / count.clamp(min=1) + bias[:, None, None]) * seen))
        if level < 5:
            x = x * known
            skips.append((x, known[0, 0] > 0))
    z = linear("Encoder.fc_mu", x.flatten(1)) + (linear("Encoder.fc_var", x.flatten(1)) / 2).exp() * noise.flatten(1)
    x = linear("fc", z).view(1, -1, *skips[4][1].shape)

    for name, (_, _, level) in BLOCKS.items():
        x = y = x if name in ("head_0", "G_middle_1") else F.interpolate(x, scale_factor=2)
        if level is not None:
            y = act(conv(f"{name}.conv_1_{2 if level < 3 else 1}", torch.cat([x, skips[level][0]], 1)))
        y = conv(f"{name}.conv_block_1.1", F.pad(y, (1, 1, 1, 1), "reflect"))
        if level is not None:
            is_part = skips[level][1]
            part, hole = y[:, :, is_part, None], y[:, :, ~is_part, None]
            normal = (hole - hole.mean(2, True)) / (hole.std(2, keepdim=True) + 1e-6)
            hidden = conv(f"{name}.norm_2.mlp_shared.0", normal).relu()
            gamma, beta = conv(f"{name}.norm_2.mlp_gamma", hidden), conv(f"{name}.norm_2.mlp_beta", hidden)
            transferred = normal * (part.std(2, keepdim=True) + 1e-6) + part.mean(2, True)
            y[:, :, ~is_part] = (transferred * (1 + gamma) + beta)[..., 0]
        x = act(conv(f"{name}.conv_s", x)) + act(conv(f"{name}.conv_block_2.1", F.pad(act(y), (1, 1, 1, 1), "reflect")))

    cells, is_part = F.interpolate(x, scale_factor=0.5), skips[0][1]
    keys = cells[0][:, is_part]
    cells[0][:, ~is_part] = keys[:, (F.normalize(keys, dim=0).T @ cells[0][:, ~is_part]).argmax(0)]
    x = act(conv("patchtransmit.conv_w1", F.interpolate(cells, scale_factor=2)) + conv("patchtransmit.conv_w2", x))
    return (conv("conv_img", x, padding=1).tanh() + 1) / 2
