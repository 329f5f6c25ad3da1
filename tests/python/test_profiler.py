"""What a profile records. FLOPs and bytes are worked out by hand."""

import contextlib
import gc
import os
import pickle
import threading
import weakref

import pytest

import wherry
from op_table import all_rows
from op_table.cases import Case
from wherry import nn, static
from wherry.nn import functional as F
from wherry.profiler import ProfilerAction, ProfilerActivity, profile, record_function, schedule
from wherry.utils.checkpoint import checkpoint
from wherry.utils.data import DataLoader

EVERYTHING = dict.fromkeys(
    ("record_shapes", "profile_memory", "with_stack", "with_flops", "with_modules"), True
)
# Of one product in each layer of `Net`, on 4 rows.
FIRST, SECOND = 2 * 4 * 8 * 16, 2 * 4 * 16 * 3


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Dropout(0.5))
        self.head = nn.Linear(16, 3)

    def forward(self, x):
        return self.head(self.body(x)).square()


def by_key(rows):
    return {row.key: row for row in rows}


def names(events):
    return [event.name for event in events]


def flops_by_layer(profiler):
    return {row.key: row.total_flops for row in profiler.layer_averages() if row.total_flops}


def test_only_outermost_ops_between_start_and_stop_are_events():
    a, b = wherry.ones(2, 3), wherry.ones(3)
    with profile(record_shapes=True) as profiler, record_function("block"):
        F.mse_loss(wherry.cat([a, a + b]), wherry.zeros(4, 3))
    a.neg()
    block, *ops = profiler.events()
    assert names(ops) == ["add", "cat", "zeros", "mse_loss"] == names(block.cpu_children)
    assert ops[0].input_shapes == [[2, 3], [3]] and ops[1].input_shapes[:2] == [[2, 3], [2, 3]]
    assert block.is_user_annotation and block.thread == threading.get_native_id()


def test_times_add_up():
    with profile() as profiler, record_function("outer"):
        for _ in range(3):
            with record_function("inner"):
                wherry.ones(100).sum()
    events, sums = profiler.events(), by_key(profiler.key_averages())
    assert events.self_cpu_time_total == pytest.approx(events[0].time_range.elapsed_us())
    for event in events:
        assert event.cpu_time_total == pytest.approx(event.time_range.elapsed_us(), abs=1e-6)
        assert 0 < event.self_cpu_time_total <= event.cpu_time_total
    inner = sums["inner"]
    assert inner.count == 3 and inner.cpu_time == pytest.approx(inner.cpu_time_total / 3)
    assert sums["outer"].cpu_time_total == pytest.approx(
        sums["outer"].self_cpu_time_total + inner.cpu_time_total
    )


def test_memory_goes_to_the_event_that_took_or_released_it():
    older = wherry.ones(50)
    with profile(profile_memory=True) as profiler:
        with record_function("block"):
            kept = wherry.ones(1000, dtype=wherry.float64)
            kept.view(10, 100).sum()
        del older
    sums = by_key(profiler.key_averages())
    own = {key: row.self_cpu_memory_usage for key, row in sums.items()}
    assert own == {"block": -8, "ones": 8000, "view": 0, "sum": 8, "[memory]": -200}
    assert sums["block"].cpu_memory_usage == 8000


def test_backward_work_belongs_to_the_layer_that_made_it():
    model = Net()
    with profile(with_flops=True, with_modules=True) as profiler:
        for _ in range(2):
            model(wherry.ones(4, 8)).sum().backward()
    # The input needs no gradient, so the first layer has one product to do and the second two.
    assert flops_by_layer(profiler) == {
        "Net": 2 * (FIRST + SECOND),
        "Net backward": 2 * (FIRST + 2 * SECOND),
        "Net.body": 2 * FIRST,
        "Net.body backward": 2 * FIRST,
        "Net.body.0": 2 * FIRST,
        "Net.body.0 backward": 2 * FIRST,
        "Net.head": 2 * SECOND,
        "Net.head backward": 4 * SECOND,
    }
    layers = by_key(profiler.layer_averages())
    assert {row.count for row in layers.values()} == {2}
    assert layers["Net"].flops == 0 and layers["Net.head"].flops == 2 * SECOND
    assert layers["Net"].cpu_time_total == pytest.approx(
        by_key(profiler.key_averages())["nn.Module: Net"].cpu_time_total
    )
    head = layers["Net.head backward"]
    assert head.flops_per_second == pytest.approx(4 * SECOND / head.cpu_time_total * 1e6)
    places = {(row.key, row.layer) for row in profiler.key_averages(group_by_layer=True)}
    assert places >= {
        ("tanh backward", "Net.body.1"),
        ("square backward", "Net"),
        ("sum backward", None),
    }
    assert sum(row.flops for row in profiler.key_averages()) == 2 * (2 * FIRST + 3 * SECOND)


@pytest.mark.parametrize("use_reentrant", [False, True])
def test_recomputation_is_backward_work_of_the_layers_that_run_again(use_reentrant):
    class Checkpointed(Net):
        def forward(self, x):
            return checkpoint(super().forward, x, use_reentrant=use_reentrant)

    model = Checkpointed()
    with profile(with_flops=True, with_modules=True) as profiler:
        model(wherry.ones(4, 8, requires_grad=True)).sum().backward()
    flops = flops_by_layer(profiler)
    assert flops["Checkpointed"] == FIRST + SECOND
    assert flops["Checkpointed backward"] == 3 * (FIRST + SECOND)
    assert flops["Checkpointed.body.0 backward"] == 3 * FIRST
    assert flops["Checkpointed.head backward"] == 3 * SECOND


def test_second_derivatives_and_custom_functions_have_layers_too():
    class Gram(wherry.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x @ x.T

        @staticmethod
        def backward(ctx, grad):
            return (grad + grad.T) @ ctx.saved_tensors[0]

    class Layer(nn.Module):
        def forward(self, x):
            return Gram.apply(x)

    x = wherry.ones(3, 5, requires_grad=True)
    with profile(with_flops=True, with_modules=True) as profiler:
        (grad,) = wherry.autograd.grad(Layer()(x).sum(), x, create_graph=True)
        grad.sum().backward()
    product = 2 * 3 * 3 * 5
    assert flops_by_layer(profiler) == {"Layer": product, "Layer backward": 2 * product}
    sums = by_key(profiler.key_averages())
    assert sums["Gram"].total_flops == sums["Gram backward"].total_flops == product


def test_shared_layers_have_one_path_and_models_of_one_class_are_numbered():
    shared = nn.Linear(2, 2)
    first, second = nn.Sequential(shared, shared, nn.ReLU()), nn.Sequential(nn.Tanh())
    with profile(with_modules=True) as profiler, wherry.no_grad():
        second(first(shared(wherry.ones(2))))
    assert {row.key: row.count for row in profiler.layer_averages()} == {
        "Sequential": 1,
        "Sequential.0": 3,
        "Sequential.2": 1,
        "Sequential#2": 1,
        "Sequential#2.0": 1,
    }


def trained(around, casts, checkpoints):
    wherry.manual_seed(0)
    model = Net()
    optimizer = wherry.optim.AdamW(model.parameters(), lr=0.1)
    with around:
        for _ in range(3):
            x = wherry.randn(4, 8)
            with wherry.autocast("cpu", enabled=casts):
                y = checkpoint(model, x, use_reentrant=False) if checkpoints else model(x)
            optimizer.zero_grad()
            y.float().sum().backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.1)
            optimizer.step()
    return y.dtype, [x.tolist() for x in (*model.parameters(), wherry.get_rng_state())]


@pytest.mark.parametrize("casts", [False, True])
@pytest.mark.parametrize("checkpoints", [False, True])
def test_training_has_the_same_bits(casts, checkpoints):
    profiler = profile(**EVERYTHING)
    expected = trained(contextlib.nullcontext(), casts, checkpoints)
    assert trained(profiler, casts, checkpoints) == expected
    sums = by_key(profiler.key_averages())
    assert sums["Optimizer.step#AdamW.step"].count == sums["clip_grad_norm_"].count == 3
    assert flops_by_layer(profiler)["Net"] == 3 * (FIRST + SECOND)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::UserWarning")
def test_every_op_has_the_same_bits_and_errors(runner):
    def outcome_of(row):
        wherry.manual_seed(0)
        outcome = runner.run(row, Case("float32" if "float32" in row.dtypes else row.dtypes[0]))
        results = (*outcome.outputs, *outcome.gradients)
        return str(outcome.error), [(x.strides, x.values.tobytes()) for x in results]

    for row in all_rows():
        expected = outcome_of(row)
        with profile(record_shapes=True, profile_memory=True, with_flops=True):
            assert outcome_of(row) == expected, row


def test_each_thread_has_its_own_events():
    models, barrier, numbers = [Net() for _ in range(3)], threading.Barrier(3), []

    @record_function("work")
    def work(model):
        numbers.append(threading.get_native_id())
        for _ in range(20):
            loss = model(wherry.ones(4, 8)).sum()
            barrier.wait()
            loss.backward()

    threads = [threading.Thread(target=work, args=[model]) for model in models]
    with profile(**EVERYTHING) as profiler:
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    events, flops = profiler.events(), flops_by_layer(profiler)
    assert sorted(event.thread for event in events if event.name == "work") == sorted(numbers)
    assert all(child.thread == event.thread for event in events for child in event.cpu_children)
    assert len({(event.thread, event.layer) for event in events if event.layer}) == 3 * 6
    for root in "Net", "Net#2", "Net#3":
        assert flops[f"{root} backward"] == 20 * (FIRST + 2 * SECOND)


def test_profiles_come_and_go_while_another_thread_works():
    model, x, is_over = Net().eval(), wherry.ones(4, 8), threading.Event()
    expected, results = model(x).tolist(), []

    def work():
        while not is_over.is_set():
            (y := model(x)).sum().backward()
            results.append(y.tolist() == expected)

    (thread := threading.Thread(target=work)).start()
    while len(results) < 300 and thread.is_alive():
        with profile(**EVERYTHING) as profiler:
            os.sched_yield()
        assert all(event.self_cpu_time_total >= 0 for event in profiler.events())
    is_over.set()
    thread.join()
    assert len(results) >= 300 and all(results)


def test_programs_are_captured_and_run_under_a_profile():
    model, x = Net().eval(), wherry.ones(4, 8)
    with profile(**EVERYTHING):
        program = static.capture(model, [static.InputSpec([None, 8])])
    assert str(program) == str(static.capture(model, [static.InputSpec([None, 8])]))
    for each in program, static.optimize_for_inference(program):
        expected = each(x)
        with profile(with_flops=True) as profiler:
            assert wherry.equal(each(x), expected)
        assert by_key(profiler.key_averages())["linear"].flops == FIRST + SECOND


def test_overlapping_profiles_keep_their_own_details():
    layer, x = nn.ReLU(), wherry.ones(2)
    plain, full = profile(), profile(**EVERYTHING)
    plain.start()
    x.neg()
    full.start()
    layer(x)
    plain.stop()
    x.abs()
    full.stop()
    assert names(plain.events()) == ["neg", "relu"]
    assert not any(e.input_shapes or e.stack or e.cpu_memory_usage for e in plain.events())
    assert names(full.events()) == ["nn.Module: ReLU", "relu", "[memory]", "abs", "[memory]"]


def test_an_error_closes_its_events_and_the_profile():
    model, profiler = Net(), profile(with_modules=True)
    with pytest.raises(RuntimeError, match=r"in body\.0 \(Linear\)"), profiler:
        with pytest.raises(RuntimeError):
            model(wherry.ones(4, 7))
        model(wherry.zeros(4, 7))
    roots = [event for event in profiler.events() if event.cpu_parent is None]
    assert names(roots) == ["ones", "nn.Module: Net", "zeros", "nn.Module: Net"]
    assert not wherry._core.is_profiling()


def test_a_profile_keeps_nothing_alive_and_ends_when_it_is_dropped():
    model = Net()
    with profile(**EVERYTHING) as profiler:
        y = model(wherry.ones(4, 8))
    remains = weakref.ref(model), weakref.ref(y)
    del model, y
    profile(**EVERYTHING).start()
    gc.collect()
    assert [each() for each in remains] == [None, None] and "Net.head" in flops_by_layer(profiler)
    assert not wherry._core.is_profiling() and not nn.modules._calls._global_hooks


def test_a_block_may_outlive_another_and_the_profile():
    def numbers():
        with record_function("generator"):
            yield wherry.ones(1)

    pending = numbers()
    with profile() as profiler:
        with record_function("first"):
            next(pending)
        wherry.zeros(1)
    pending.close()
    first, generator, ones, zeros = profiler.events()
    assert generator.is_async and generator.time_range.end >= zeros.time_range.end
    assert (ones.cpu_parent, zeros.cpu_parent) == (first, None)


class Probe:
    def __len__(self):
        return 2

    def __getitem__(self, at):
        return wherry._core.is_profiling()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_loader_is_an_event_and_its_workers_record_nothing():
    with profile() as profiler:
        batches = [x.item() for x in DataLoader(Probe(), num_workers=1)]
    assert batches == [False, False]
    assert any(name.startswith("enumerate(DataLoader)#") for name in names(profiler.events()))


def test_stacks_tell_calls_apart():
    def here():
        return wherry.ones(1)

    def there():
        return wherry.ones(1)

    with profile(with_stack=True) as profiler:
        here(), here(), there()
    rows = profiler.key_averages(group_by_stack_n=1)
    assert [(row.stack, row.count) for row in rows] == [
        ([f"{__file__}({here.__code__.co_firstlineno + 1}): here"], 2),
        ([f"{__file__}({there.__code__.co_firstlineno + 1}): there"], 1),
    ]


def test_recording_layers_adds_nothing_to_stacks():
    model, x, stacks = Net(), wherry.ones(4, 8), []
    for with_modules in False, True:
        with profile(with_stack=True, with_modules=with_modules) as profiler:
            model(x)
        stacks.append([event.stack for event in profiler.events() if event.name == "linear"])
    assert stacks[0] == stacks[1] and len(stacks[0]) == 2
    assert by_key(profiler.events())["nn.Module: Net"].stack[0].startswith(__file__)


def test_results_can_be_sent_to_another_process():
    with profile(**EVERYTHING) as profiler:
        Net()(wherry.ones(4, 8)).sum().backward()
    for rows in profiler.events(), profiler.key_averages(), profiler.layer_averages():
        assert pickle.loads(pickle.dumps(rows)).table() == rows.table() != ""


@pytest.mark.parametrize("accumulates", [False, True])
def test_a_schedule_records_cycles_of_steps(accumulates):
    cycles = []

    def note(profiler):
        sizes = [event.input_shapes[0][0] for event in profiler.events() if event.name == "neg"]
        cycles.append((profiler.step_num, sizes))

    steps = schedule(skip_first=1, wait=1, warmup=1, active=2)
    with profile(
        schedule=steps, on_trace_ready=note, record_shapes=True, acc_events=accumulates
    ) as profiler:
        for step in range(7):
            wherry.ones(step).neg()
            profiler.step()
        wherry.ones(7).neg()
    assert cycles == [(5, [3, 4]), (7, [3, 4, 7] if accumulates else [7])]
    assert by_key(profiler.key_averages())["ProfilerStep*"].count == (3 if accumulates else 1)


def test_events_that_begin_while_the_host_is_toggled_off_are_left_out():
    x, host = wherry.ones(2), [ProfilerActivity.CPU]
    with profile(profile_memory=True) as profiler, record_function("whole"):
        profiler.toggle_collection_dynamic(False, [ProfilerActivity.CUDA])
        x.sin()
        for _ in range(2):
            profiler.toggle_collection_dynamic(False, host)
            x.cos()
        with record_function("unseen"):
            profiler.toggle_collection_dynamic(True, host)
            x.tan()
    whole, *ops = profiler.events()
    assert names(ops) == ["sin", "tan"] == names(whole.cpu_children)


def test_a_table_of_sums_can_keep_to_the_top_level():
    def shown(sums):
        lines = sums.table(top_level_events_only=True).splitlines()[3:-2]
        return [line.split("  ")[0] for line in lines]

    model, x = Net(), wherry.ones(4, 8)
    with profile(with_modules=True) as profiler:
        model(x).sum().backward()
    assert shown(profiler.key_averages()) == ["nn.Module: Net", "sum", "backward"]
    assert shown(profiler.layer_averages()) == ["Net", "Net backward"]


def test_a_profile_has_its_results_in_the_older_interface_too():
    with profile() as profiler:
        assert profiler.profiler is None
        wherry.ones(2)
    (ones,) = profiler.profiler.function_events
    assert ones.name == "ones" and profiler.profiler.self_cpu_time_total == ones.cpu_time_total


def test_the_older_interface():
    with wherry.autograd.profiler.profile(record_shapes=True) as profiler:
        wherry.ones(3).neg()
    assert names(profiler.function_events) == ["ones", "neg"]
    assert str(profiler) == profiler.table() and "[[3]]" in str(profiler)
    assert profiler.total_average().self_cpu_time_total == profiler.self_cpu_time_total
    with wherry.autograd.profiler.profile(enabled=False) as nothing:
        assert nothing is None and not wherry._core.is_profiling()


def test_misuse_is_explained():
    with pytest.raises(TypeError, match="must be a ProfilerActivity, not 'cpu'"):
        profile(activities=["cpu"])
    with pytest.raises(TypeError, match="on_trace_ready must be callable"):
        profile(on_trace_ready="logs")
    with pytest.raises(TypeError, match="the schedule gave 0"):
        profile(schedule=lambda step: step)
    with pytest.raises(AssertionError, match="active must be at least 1, not 0"):
        schedule(wait=1, warmup=1, active=0)
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        with pytest.raises(RuntimeError, match="started already"):
            profiler.start()
        with pytest.raises(RuntimeError, match="no events until it stops"):
            profiler.events()
    with pytest.raises(RuntimeError, match="with_modules=True"):
        profiler.layer_averages()
    with profile(schedule=lambda step: ProfilerAction.WARMUP) as profiler:
        profiler.step()
    with pytest.raises(RuntimeError, match="recorded nothing in 1 steps"):
        profiler.key_averages()
