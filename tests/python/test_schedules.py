"""The schedules of the learning rate, against values worked out by hand."""

import itertools

import pytest

import wherry
from wherry.optim import SGD
from wherry.optim.lr_scheduler import CosineAnnealingLR, CosineWarmupLR, LRScheduler


def optimizer_at(*rates):
    return SGD([{"params": wherry.zeros(1), "lr": lr} for lr in rates])


def rates(schedule, count):
    seen = []
    for _ in range(count):
        seen.append(float(schedule.optimizer.param_groups[0]["lr"]))
        schedule.step()
    return seen


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((2, 5), [0, 2, 4, 3, 1, 0, 0]),
        ((0, 2), [4, 2, 0, 0]),
        ((2, 2), [0, 2, 0]),
        ((2, 4, 2, 0.5), [2, 3, 4, 3, 2, 2]),
        ((1, 6, 0, 0, [3]), [0, 4, 2, 4, 3, 1, 0]),
        ((0, 6, 1, 0, [2, 4], [0.75, 0.5]), [4, 2.5, 3, 2, 2, 1.5, 1]),
    ],
)
def test_cosine_warmup(options, expected):
    assert rates(CosineWarmupLR(optimizer_at(4), *options), len(expected)) == pytest.approx(
        expected
    )


def test_cosine_annealing_falls_and_climbs_again():
    schedule = CosineAnnealingLR(optimizer_at(5, 9), 3, eta_min=1)
    assert rates(schedule, 8) == pytest.approx([5, 4, 2, 1, 2, 4, 5, 4])
    assert schedule.get_last_lr() == pytest.approx([2, 3])
    schedule.step(1)
    assert schedule.get_last_lr() == pytest.approx([4, 7])


def test_only_annealing_respects_a_rate_set_by_hand():
    schedules = CosineAnnealingLR(optimizer_at(4), 3), CosineWarmupLR(optimizer_at(4), 0, 3)
    for schedule in schedules:
        schedule.optimizer.param_groups[0]["lr"] = 8
    assert [rates(schedule, 2)[1] for schedule in schedules] == pytest.approx([6, 3])


def test_a_tensor_rate_changes_in_place():
    lr = wherry.tensor(4.0)
    schedule = CosineAnnealingLR(optimizer_at(lr), 3)
    schedule.step()
    assert (lr.item(), schedule.base_lrs[0].item()) == (3, 4)


class Halving(LRScheduler):
    def get_lr(self):
        factor = 0.5 if self.last_epoch else 1
        return [group["lr"] * factor for group in self.optimizer.param_groups]


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_chained_schedules_resume_in_any_order(order):
    def parts(lr):
        optimizer = optimizer_at(lr)
        return optimizer, CosineAnnealingLR(optimizer, 3), Halving(optimizer)

    old, new = parts(16), parts(1)
    for part in old:
        part.step()
    for index in order:
        new[index].load_state_dict(old[index].state_dict())
    assert new[0].param_groups[0]["lr"] == pytest.approx(6)
    for part in new:
        part.step()
    assert new[2].get_last_lr() == pytest.approx([1])


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda o: CosineAnnealingLR(o, 0), ValueError, "T_max"),
        (lambda o: CosineAnnealingLR(o, 5, last_epoch=2), KeyError, "initial_lr"),
        (lambda o: CosineAnnealingLR("optimizer", 5), TypeError, "not an Optimizer"),
        (lambda o: CosineWarmupLR(o, 6, 5), ValueError, "warmup_steps"),
        (lambda o: CosineWarmupLR(o, 0.1, 5), TypeError, "integer"),
        (lambda o: CosineWarmupLR(o, 0, 5, min_lr=-1), ValueError, "min_lr"),
        (lambda o: CosineWarmupLR(o, 0, 5, restarts=[3, 2]), ValueError, "must rise"),
        (lambda o: CosineWarmupLR(o, 0, 5, restart_scales=[1]), ValueError, "0 restarts but 1"),
    ],
)
def test_bad_arguments_leave_the_optimizer_alone(make, error, message):
    optimizer = optimizer_at(4)
    before = dict(optimizer.param_groups[0])
    with pytest.raises(error, match=message):
        make(optimizer)
    assert optimizer.param_groups[0] == before


def test_another_number_of_groups_is_refused():
    one, two = CosineAnnealingLR(optimizer_at(1), 5), CosineAnnealingLR(optimizer_at(2, 3), 9)
    with pytest.raises(ValueError, match="rates for 2 groups"):
        one.load_state_dict(two.state_dict())
    one.optimizer.add_param_group({"params": wherry.zeros(1)})
    with pytest.raises(ValueError, match="the optimizer has 2"):
        one.step()
    assert (one.T_max, one.last_epoch) == (5, 0)
