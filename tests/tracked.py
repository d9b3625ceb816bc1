"""Read back what the trackers wrote, from their real files."""

import json
import struct


def read_tensorboard(folder):
    """Return the scalars as {tag: [(step, value), ...]}, and the settings."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
    from tensorboard.plugins.hparams import metadata

    events = EventAccumulator(str(folder)).Reload()
    scalars = {
        tag: [(event.step, event.value) for event in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }
    content = events.PluginTagToContent(metadata.PLUGIN_NAME)[metadata.SESSION_START_INFO_TAG]
    stored = metadata.parse_session_start_info_plugin_data(content).hparams
    return scalars, {key: getattr(value, value.WhichOneof("kind")) for key, value in stored.items()}


def read_wandb(folder):
    """Return each offline run under ``folder`` by name: its config, history, summary and kinds."""
    runs = {}
    for file in folder.glob("wandb/offline-run-*/*.wandb"):
        records = list(_records(file.read_bytes()))
        run = next(record.run for record in records if record.HasField("run"))
        runs[run.display_name] = {
            "host": run.host,
            "project": run.project,
            "config": _values(run.config.update),
            "history": [_values(r.history.item) for r in records if r.HasField("history")],
            "summary": _values(item for record in records for item in record.summary.update),
            "kinds": {record.WhichOneof("record_type") for record in records},
        }
    return runs


def _values(items):
    return {item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in items}


def _records(data):
    """Parse LevelDB's log format: blocks of 32 KiB, holding pieces with 7-byte headers."""
    from wandb.proto.wandb_internal_pb2 import Record

    whole, last = 1, 4
    position, pieces = 7, b""
    while position + 7 <= len(data):
        if (left := -position % 32768) and left < 7:
            position += left
            continue
        _, size, kind = struct.unpack_from("<IHB", data, position)
        pieces += data[position + 7 : position + 7 + size]
        position += 7 + size
        if kind in (whole, last):
            yield Record.FromString(pieces)
            pieces = b""
