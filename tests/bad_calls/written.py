"""Valid calls that the op table lacks, and that no guess would hit."""

from bad_calls.calls import Call, Made, Source


def _real(*shape):
    return Made(shape, grad=True)


def _integers(*values):
    return Made((len(values),), "int64", list(values))


def _layer(name, settings, *inputs, **options):
    return Call(Call(f"nn.{name}", settings, options), inputs)


_IMAGES, _STEPS, _STATISTIC = _real(2, 4, 5, 5), _real(3, 2, 4), Made((4,))
_NORM = (_IMAGES, _real(4), _real(4), _STATISTIC, _STATISTIC, True, 0.1, 1e-5, False)
_ENCODER, _DECODER = (
    Call(f"nn.Transformer{end}Layer", (4, 2, 8)) for end in ("Encoder", "Decoder")
)

CALLS = [
    Call("batch_norm", _NORM),
    Call("instance_norm", _NORM),
    Call(
        "convolution", (_IMAGES, _real(4, 2, 3, 3), None, [1, 1], [0, 0], [1, 1], True, [0, 0], 2)
    ),
    Call("empty_strided", ((2, 3), (1, 2))),
    Call("frombuffer", (Source("bytearray(16)"),), {"dtype": Source("wherry.int16"), "count": 2}),
    *(Call(path, (_STEPS, 0.2, 0.6)) for path in ("clip", "clip_", "Tensor.clip", "Tensor.clip_")),
    Call("Tensor.backward", (_STEPS, _STEPS)),
    Call("Tensor.new_empty_strided", (_STEPS, (2, 3), (1, 2))),
    Call("Tensor.resize_", (Made((2, 3)), (4, 5))),
    Call("Tensor.set_", (Made((2,)), Source("t((12,)).untyped_storage()"), 1, (2, 3), (4, 1))),
    Call("nn.functional.upsample", (_IMAGES, (7, 3))),
    Call("nn.grad.conv2d_input", ((2, 4, 7, 7), _real(4, 4, 3, 3), _IMAGES)),
    Call("nn.grad.conv2d_weight", (_real(2, 4, 7, 7), (4, 4, 3, 3), _IMAGES)),
    Call(
        "nn.utils.rnn.pad_packed_sequence",
        (Call("nn.utils.rnn.PackedSequence", (_real(5, 4), _integers(2, 2, 1))),),
    ),
    _layer("AdaptiveLogSoftmaxWithLoss", (16, 6, [2, 4]), _real(2, 16), _integers(1, 5)),
    _layer("CTCLoss", (), _STEPS, _integers(1, 2), [3, 3], [1, 1]),
    _layer("Fold", ((2, 3), 2), _real(3, 4, 2)),
    _layer("LSTM", (4, 3), Call("nn.utils.rnn.PackedSequence", (_real(5, 4), _integers(2, 2, 1)))),
    _layer("LSTM", (4, 3, 2), _STEPS, proj_size=2, bidirectional=True),
    _layer("MaxUnpool1d", (2,), _real(1, 2), Made((1, 2), "int64", [0, 3])),
    _layer("Transformer", (4, 2, 1, 1, 8), _STEPS, _STEPS),
    Call(_DECODER, (_STEPS, _STEPS)),
    Call(_ENCODER, (_STEPS,)),
    _layer("TransformerDecoder", (_DECODER, 1), _STEPS, _STEPS),
    _layer("TransformerEncoder", (_ENCODER, 1), _STEPS),
    _layer("Upsample", ((7, 3),), _IMAGES),
    _layer("UpsamplingBilinear2d", (None, 1.5), _IMAGES),
    _layer("UpsamplingNearest2d", (None, 2), _IMAGES),
]
