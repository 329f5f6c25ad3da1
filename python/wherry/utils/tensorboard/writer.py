"""`SummaryWriter`. What needs NumPy is imported where it is used, so scalars do without."""

from __future__ import annotations

import os
import threading
import time
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, SupportsInt

from wherry.utils.tensorboard import _summaries
from wherry.utils.tensorboard._event_file import EventFile

__all__ = ["SummaryWriter"]

_Step = SupportsInt | None
_Time = float | None


class SummaryWriter:
    """Writes curves, texts and pictures to a folder, from which TensorBoard shows them.

    Each record reaches the file before its call returns, so `max_queue` is a hint. The file is
    forced to the disk at the first record after each `flush_secs`. `purge_step` hides what earlier
    runs in the folder wrote from that step on.
    """

    def __init__(
        self,
        log_dir: str | os.PathLike[str] | None = None,
        comment: str = "",
        purge_step: int | None = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        default = f"runs/{time.strftime('%b%d_%H-%M-%S')}_{os.uname().nodename}{comment}"
        self.log_dir = log_dir or default
        if "://" in os.fspath(self.log_dir):
            raise ValueError(f"SummaryWriter: a local folder is needed, not {log_dir}")
        self.purge_step, self.max_queue = purge_step, max_queue
        self.flush_secs, self.filename_suffix = flush_secs, filename_suffix
        self._folder = os.path.abspath(self.log_dir)
        self._files: dict[str, EventFile] = {}
        # A signal's handler may log or close, in the midst of a call.
        self._lock = threading.RLock()
        self._purged: set[str] = set()
        self._file()

    def _file(self, run: str = "") -> EventFile:
        """The open file of the folder, or of one below it."""
        with self._lock:
            if run not in self._files:
                self._files[run] = self._open(run)
            return self._files[run]

    def _open(self, run: str) -> EventFile:
        file = EventFile(f"{self._folder}/{run}", self.filename_suffix, self.flush_secs)
        if self.purge_step is not None and run not in self._purged:
            self._purged.add(run)
            file.purge(self.purge_step)
        return file

    def get_logdir(self) -> str | os.PathLike[str]:
        """The folder of the events."""
        return self.log_dir

    def flush(self) -> None:
        """Nothing is ever pending."""

    def close(self) -> None:
        """Close the files. A later record starts a new one."""
        with self._lock:
            while self._files:
                self._files.popitem()[1].close()

    def __enter__(self) -> SummaryWriter:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        """Add a point to a curve. With `new_style` it is stored as a tensor, perhaps of float64."""
        value = _summaries.scalar(tag, scalar_value, new_style, double_precision)
        self._file().add(value, global_step, walltime)

    def add_scalars(
        self,
        main_tag: str,
        tag_scalar_dict: Mapping[str, Any],
        global_step: _Step = None,
        walltime: _Time = None,
    ) -> None:
        """Add a point to each of several curves in one chart. Each has a folder of its own."""
        for tag, value in tag_scalar_dict.items():
            run = f"{main_tag.replace('/', '_')}_{tag}"
            self._file(run).add(_summaries.scalar(main_tag, value), global_step, walltime)

    def add_custom_scalars(self, layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> None:
        """Gather curves in charts: `{category: {title: ["Multiline" or "Margin", tags]}}`."""
        self._file().add(_summaries.layout(layout))

    def add_custom_scalars_multilinechart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """`add_custom_scalars` with one chart of several curves."""
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(
        self, tags: Sequence[str], category: str = "default", title: str = "untitled"
    ) -> None:
        """`add_custom_scalars` with one chart of a curve, its lower bound and its upper bound."""
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def add_text(
        self, tag: str, text_string: str, global_step: _Step = None, walltime: _Time = None
    ) -> None:
        """Add a text, which is shown as Markdown."""
        self._file().add(_summaries.markdown(tag, text_string), global_step, walltime)

    def add_graph(
        self,
        model: object,
        input_to_model: object = None,
        verbose: bool = False,
        use_strict_trace: bool = True,
    ) -> None:
        """Add the model's printed form as the text "graph", and warn that no graph is drawn."""
        warnings.warn("add_graph: Wherry draws no graph, and logs the model as text", stacklevel=2)
        self.add_text("graph", f"```\n{model!r}\n```")

    def add_hparams(
        self,
        hparam_dict: Mapping[str, Any],
        metric_dict: Mapping[str, Any],
        hparam_domain_discrete: Mapping[str, Sequence[Any]] | None = None,
        run_name: str | None = None,
        global_step: _Step = None,
    ) -> None:
        """Add a row to the table of settings and results, as a folder named by run or by time."""
        if not isinstance(hparam_dict, Mapping) or not isinstance(metric_dict, Mapping):
            raise TypeError("add_hparams: hparam_dict and metric_dict must be dicts")
        values = _summaries.hparams(hparam_dict, list(metric_dict), hparam_domain_discrete or {})
        values += [_summaries.scalar(*metric) for metric in metric_dict.items()]
        folder = os.path.join(self._folder, run_name or str(time.time()))
        file = EventFile(folder, self.filename_suffix, self.flush_secs)
        for value in values:
            file.add(value, global_step)
        file.close()

    def add_tensor(
        self, tag: str, tensor: Any, global_step: _Step = None, walltime: _Time = None
    ) -> None:
        """Store a tensor whole."""
        from wherry.utils.tensorboard._arrays import as_array

        self._file().add(_summaries.tensor(tag, as_array(tensor)), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: _Step = None,
        bins: Any = "tensorflow",
        walltime: _Time = None,
        max_bins: int | None = None,
    ) -> None:
        """Add a histogram of the finite values. Other `bins` are those of `numpy.histogram`."""
        from wherry.utils.tensorboard._arrays import histogram

        value = _summaries.histogram(tag, *histogram(tag, values, bins, max_bins))
        self._file().add(value, global_step, walltime)

    def add_histogram_raw(
        self,
        tag: str,
        min: Any,
        max: Any,
        num: Any,
        sum: Any,
        sum_squares: Any,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: _Step = None,
        walltime: _Time = None,
    ) -> None:
        """Add a histogram that is already counted, with the upper limit of each bucket."""
        moments = min, max, num, sum, sum_squares
        value = _summaries.histogram(tag, moments, bucket_limits, bucket_counts)
        self._file().add(value, global_step, walltime)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: _Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: _Time = None,
    ) -> None:
        """Add precision against recall, for labels of 0 or 1 and predictions between them."""
        from wherry.utils.tensorboard._arrays import pr_curve

        rows = pr_curve(labels, predictions, num_thresholds, weights)
        self._file().add(_summaries.pr_curve(tag, rows), global_step, walltime)

    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: Any,
        false_positive_counts: Any,
        true_negative_counts: Any,
        false_negative_counts: Any,
        precision: Any,
        recall: Any,
        global_step: _Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: _Time = None,
    ) -> None:
        """Add a curve that is already counted. Its length gives the number of thresholds."""
        from wherry.utils.tensorboard._arrays import table

        positives = true_positive_counts, false_positive_counts
        rows = table(*positives, true_negative_counts, false_negative_counts, precision, recall)
        self._file().add(_summaries.pr_curve(tag, rows), global_step, walltime)

    def add_image(
        self,
        tag: str,
        img_tensor: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        dataformats: str = "CHW",
    ) -> None:
        """Add a picture, of uint8 or of values from 0 to 1. `dataformats` names its dimensions."""
        from wherry.utils.tensorboard._pictures import batch, grid, png

        pixels = grid(batch(img_tensor, dataformats))
        self._file().add(_summaries.image(tag, pixels.shape, png(pixels)), global_step, walltime)

    def add_images(
        self,
        tag: str,
        img_tensor: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        dataformats: str = "NCHW",
    ) -> None:
        """Add a batch of pictures as one, eight to a row."""
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: _Step = None,
        walltime: _Time = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Sequence[str] | str | None = None,
    ) -> None:
        """Add a picture with rectangles `(left, top, right, bottom)` on it. This needs Pillow."""
        from wherry.utils.tensorboard._pictures import batch, grid, with_boxes

        names = [labels] if isinstance(labels, str) else labels
        pixels = with_boxes(grid(batch(img_tensor, dataformats)), box_tensor, names, rescale)
        self.add_image(tag, pixels, global_step, walltime, "HWC")

    def add_figure(
        self,
        tag: str,
        figure: Any,
        global_step: _Step = None,
        close: bool = True,
        walltime: _Time = None,
    ) -> None:
        """Add a Matplotlib figure, or a list of them of one size, as a picture."""
        from wherry.utils.tensorboard._pictures import render

        pictures = [render(each, close) for each in (figure if type(figure) is list else [figure])]
        self.add_image(tag, pictures, global_step, walltime, "NHWC")

    def add_video(
        self,
        tag: str,
        vid_tensor: Any,
        global_step: _Step = None,
        fps: float = 4,
        walltime: _Time = None,
    ) -> None:
        """Add videos `[N, T, C, H, W]` side by side, as a GIF. This needs Pillow."""
        from wherry.utils.tensorboard._pictures import gif

        self._file().add(_summaries.image(tag, *gif(vid_tensor, fps)), global_step, walltime)

    def add_audio(
        self,
        tag: str,
        snd_tensor: Any,
        global_step: _Step = None,
        sample_rate: int = 44100,
        walltime: _Time = None,
    ) -> None:
        """Add a sound of one channel, with samples from -1 to 1."""
        from wherry.utils.tensorboard._arrays import wav

        value = _summaries.audio(tag, sample_rate, *wav(snd_tensor, sample_rate))
        self._file().add(value, global_step, walltime)

    def add_mesh(
        self,
        tag: str,
        vertices: Any,
        colors: Any = None,
        faces: Any = None,
        config_dict: Mapping[str, Any] | None = None,
        global_step: _Step = None,
        walltime: _Time = None,
    ) -> None:
        """Add clouds of points, or with `faces` meshes. Each array is `[batch, count, 3]`."""
        from wherry.utils.tensorboard._arrays import as_array

        given = {"VERTEX": vertices, "FACE": faces, "COLOR": colors}
        arrays = {kind: as_array(data) for kind, data in given.items() if data is not None}
        self._file().add(_summaries.mesh(tag, arrays, config_dict), global_step, walltime)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: _Step = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """Give the projector a point for each row, with a label or a row of them, and a picture."""
        from wherry.utils.tensorboard._projector import write

        step = 0 if global_step is None else int(global_step)
        write(self._folder, tag, step, mat, metadata, metadata_header, label_img)
