"""Things with state, as they were set up when their files were written. None may change.

A scene gives the things whose `state_dict` is stored, and a function that takes them one step
further and returns what that step came to.
"""

from functools import partial
from types import SimpleNamespace

import wherry
from wherry import metrics, nn, optim
from wherry.optim import lr_scheduler, swa_utils
from wherry.utils import data


def _layer():
    layer = nn.Linear(3, 2, bias=False)
    layer.weight.data = wherry.arange(6.0).view(2, 3).cos()
    return layer


def _loss(layer):
    return (layer(wherry.arange(12.0).view(4, 3).sin()) - 1).square().mean()


def _optimizer(name, **options):
    layer = _layer()
    optimizer = getattr(optim, name)(layer.parameters(), lr=0.05, **options)

    def closure():
        optimizer.zero_grad()
        (loss := _loss(layer)).backward()
        return loss

    def step():
        optimizer.step(closure)
        return layer.weight.detach().clone()

    return [layer, optimizer], step


def _schedule(make, *arguments):
    optimizer = optim.SGD(_layer().parameters(), lr=0.5, momentum=0.9)
    schedule = make(optimizer, *arguments)

    def step():
        optimizer.step()
        schedule.step(*[1.0] * isinstance(schedule, lr_scheduler.ReduceLROnPlateau))
        return optimizer.param_groups[0]["lr"]

    return [optimizer, schedule], step


def _two_schedules(optimizer):
    return [lr_scheduler.LinearLR(optimizer), lr_scheduler.ExponentialLR(optimizer, 0.5)]


def _moving_average():
    (layer, optimizer), descend = _optimizer("SGD")
    average = optim.ExponentialMovingAverage(layer.parameters(), 0.8, warmup=True)

    def step():
        descend()
        average.update()
        with average.apply():
            return layer.weight.detach().clone()

    return [layer, optimizer, average], step


def _averaged_model():
    (layer, optimizer), descend = _optimizer("SGD")
    averaged = swa_utils.AveragedModel(layer)

    def step():
        descend()
        averaged.update_parameters(layer)
        return averaged.module.weight.detach().clone()

    return [layer, optimizer, averaged], step


def _scaler():
    (layer, optimizer), _ = _optimizer("SGD")
    scaler = wherry.GradScaler("cpu", init_scale=4.0, growth_interval=2)

    def step():
        scaler.scale(_loss(layer)).backward()
        scaler.step(optimizer)
        scaler.update()
        return scaler.get_scale()

    return [scaler], step


def _generator():
    generator = wherry.Generator().manual_seed(5)
    holder = SimpleNamespace(state_dict=generator.get_state, load_state_dict=generator.set_state)
    return [holder], lambda: wherry.randint(1000, (3,), generator=generator)


def _metric(metric, batch):
    """Each step has other data, so that the result depends on all the earlier ones."""
    holders, draw = _generator()
    metric = metric()

    def step():
        metric.update(*batch(draw() / 1000, wherry.tensor([0, 1, 1])))
        return metric.compute()

    return [metric, *holders], step


def _loader(**options):
    generator = wherry.Generator().manual_seed(3)
    loader = data.DataLoader(list(range(20)), 4, shuffle=True, generator=generator, **options)

    def epochs():
        while True:
            yield from loader

    return [loader], partial(next, epochs())


_OPTIMIZERS = {
    **{name: {} for name in ("ASGD", "Adadelta", "Adafactor", "Adagrad", "AdamW", "Adamax")},
    **{name: {} for name in ("LAMB", "LARS", "Momentum", "Muon", "NAdam", "RAdam", "Rprop")},
    "Adam": {"amsgrad": True},
    "LBFGS": {"max_iter": 1},
    "RMSprop": {"momentum": 0.5, "centered": True},
    "SGD": {"momentum": 0.9},
}
_SCHEDULES = {
    "ConstantLR": (),
    "CosineAnnealingLR": (9,),
    "CosineAnnealingWarmRestarts": (2, 2),
    "CosineWarmupLR": (4, 9),
    "CyclicLR": (0.1, 0.9, 2),
    "ExponentialLR": (0.5,),
    "InverseTimeLR": (0.5,),
    "LambdaLR": (lambda step: 1 / (1 + step),),
    "LinearLR": (),
    "MultiStepLR": ([2, 5],),
    "MultiplicativeLR": (lambda step: 1 / (1 + step),),
    "NoamLR": (16, 4),
    "OneCycleLR": (0.9, 12),
    "PolynomialLR": (9,),
    "ReduceLROnPlateau": ("min", 0.1, 3),
    "StepLR": (2,),
}

# By file. A new scene goes into a new file.
SCENES = {
    "optimizers_1": {name: partial(_optimizer, name, **each) for name, each in _OPTIMIZERS.items()},
    "schedules_1": {
        **{
            name: partial(_schedule, getattr(lr_scheduler, name), *arguments)
            for name, arguments in _SCHEDULES.items()
        },
        "ChainedScheduler": partial(
            _schedule, lambda o: lr_scheduler.ChainedScheduler(_two_schedules(o))
        ),
        "SequentialLR": partial(
            _schedule, lambda o: lr_scheduler.SequentialLR(o, _two_schedules(o), [5])
        ),
        "SWALR": partial(_schedule, swa_utils.SWALR, 0.05),
    },
    "training_aids_1": {
        "AveragedModel": _averaged_model,
        "ExponentialMovingAverage": _moving_average,
        "Generator": _generator,
        "GradScaler": _scaler,
    },
    "metrics_1": {
        "AUC": partial(_metric, partial(metrics.AUC, 8), lambda p, y: (p, y)),
        "Accuracy": partial(
            _metric, metrics.Accuracy, lambda p, y: (wherry.stack([1 - p, p], 1), y)
        ),
        "ClickThrough": partial(_metric, partial(metrics.ClickThrough, 8), lambda p, y: (p, y)),
        "EditDistance": partial(
            _metric, metrics.EditDistance, lambda p, y: ([p.round().long().tolist()], [y.tolist()])
        ),
        "F1": partial(_metric, metrics.F1, lambda p, y: (p, y)),
        "Mean": partial(_metric, metrics.Mean, lambda p, _: (p,)),
    },
    "loaders_1": {
        "shuffled": _loader,
        "with workers": partial(_loader, num_workers=2),
    },
}
