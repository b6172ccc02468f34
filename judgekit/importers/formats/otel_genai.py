"""OpenTelemetry traces, those of MLflow and Phoenix included. One trace is one trajectory."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.errors import listing, warn
from judgekit.files.models import digest
from judgekit.importers.parts import MODEL, History, Part, events_of
from judgekit.importers.record import Imported, Record
from judgekit.importers.source import Source
from judgekit.importers.spans import Exchange, Span, is_span, read_spans, span_values
from judgekit.importers.values import filled, first_of, parsed
from judgekit.trajectory.secrets import without_secrets

_UNSEEN = ("evaluator", "embedding")

_CAPTURE = (
    "Most instrumentations record content only when asked: "
    "see OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT."
)


def recognises(source: Source) -> bool:
    return any(is_span(next(span_values(sample), None)) for sample in source.samples)


def read(source: Source) -> Iterator[Imported]:
    # Exporters write a span when it ends, so no trace is known to be whole before the file ends.
    traces: defaultdict[str, list[Span]] = defaultdict(list)
    for record in source.records():
        for span in read_spans(record):
            traces[span.trace or source.id].append(span)
    notes: defaultdict[str, list[str]] = defaultdict(list)
    skipped, any_content = [], False
    for trace_id, spans in traces.items():
        trace = _Trace(spans)
        events, crash = trace.events(), trace.crash()
        if not events and not trace.is_episode():
            skipped.append(trace_id)
            continue
        any_content |= bool(events or crash)
        for note in trace.notes(events) if events and not crash else ():
            notes[note].append(trace_id)
        models = trace.models()
        sessions = (span.first("gen_ai.conversation.id", "session.id") for span in spans)
        about = {
            "conversation": first_of(sessions),
            "crashed": crash,
            "incomplete": trace.loss(),
            "not_shown": trace.not_shown(events),
        }
        # A trace names no task. Runs that open with the same request are runs of one.
        request = next((event["text"] for event in events if event["kind"] == "say"), None)
        yield Record(spans, f"{source.label}, trace {trace_id}", trace_id).imported(
            id=spans[0].first("mlflow.traceRequestId") or trace_id,
            system=first_of(models),
            scenario=request and f"request-{digest(request.strip())[:12]}",
            events=events,
            metadata={"models": models} | filled(about),
        )
    if not any_content:
        raise source.error(f"no span has messages or a tool call to judge. {_CAPTURE}")
    if skipped:
        notes["are of no model or agent, and were skipped"] = skipped
    for note, ids in notes.items():
        warn(f"{source.label}: {len(ids)} trace(s) {note}: {listing(ids)}.")


@dataclass(kw_only=True, eq=False)
class _TraceStep:
    """A span, with what it takes from the spans around it."""

    span: Span
    kind: str
    actor: str
    exchange: Exchange
    outer: "_TraceStep | None"
    """The nearest span around this one that is a tool or an agent, or that has messages."""
    inputs_inside: bool = False
    outputs_inside: bool = False
    tools_inside: bool = False

    @property
    def inputs(self) -> tuple[Part, ...]:
        return () if self.inputs_inside else self.exchange.inputs

    @property
    def outputs(self) -> tuple[Part, ...]:
        return () if self.outputs_inside else self.exchange.outputs

    @property
    def answers_last(self) -> bool:
        """An agent whose model left no span is asked before its tools run, and answers after."""
        return self.tools_inside and {part.kind for part in self.outputs} == {"say"}


class _Trace:
    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans, self._steps = spans, list(_steps(spans))
        # A framework, its adapter and the provider's client each record one call. The innermost
        # has what the model really read. Calls within a tool are other calls.
        for step in reversed(self._steps):
            outer = step.outer
            if outer and step.kind != "tool" and (step.kind != "agent" or outer.kind == "agent"):
                outer.inputs_inside |= step.inputs_inside or bool(step.exchange.inputs)
                outer.outputs_inside |= step.outputs_inside or bool(step.exchange.outputs)
            if outer and outer.kind == "agent":
                outer.tools_inside |= step.kind == "tool"

    def events(self) -> list[dict[str, Any]]:
        history = History()
        running: dict[_TraceStep, int] = {}
        for step, has_ended in self._moments():
            if step.kind != "tool":
                outputs = step.outputs if has_ended == step.answers_last else ()
                history.model_call(step.actor, () if has_ended else step.inputs, outputs)
            elif not has_ended:
                running[step] = history.start_tool(step.actor, step.span.call())
            elif (result := step.span.result()) is not None:
                history.end_tool(running[step], result)
        return events_of(history.parts)

    def models(self) -> list[str]:
        """The models that were called, the most used first."""
        names = (step.span.model for step in self._steps if step.kind != "tool")
        names = names if self._steps else (span.model for span in self._spans)
        return [name for name, _ in Counter(filter(None, names)).most_common()]

    def is_episode(self) -> bool:
        """Whether a model or an agent worked, also where nothing of it was recorded."""
        kinds = {span.kind for span in self._spans}
        return kinds.isdisjoint(_UNSEEN) and ("agent" in kinds or bool(self.models()))

    def crash(self) -> str | None:
        """The error that it ended with, as opposed to one that it recovered from."""
        ids = {span.id for span in self._spans if span.id}
        roots = (span for span in self._spans if span.parent not in ids)
        last = max(roots, key=lambda span: span.end, default=None)
        failed = last and last.error and last.kind not in ("tool", *_UNSEEN)
        return "the trace ends with an error" if failed else None

    def loss(self) -> str | None:
        """What the exporter says that it left out."""
        spans = {span.id: span for span in self._spans if span.kind not in _UNSEEN}.values()
        attributes = sum(span.lost_attributes or 0 for span in spans)
        attributes += sum(event.lost or 0 for span in spans for event in span.events or ())
        events = sum(span.lost_events or 0 for span in spans)
        losses = {
            f"its spans lost {attributes} attributes (droppedAttributesCount)": attributes,
            f"its spans lost {events} events (droppedEventsCount)": events,
            "messages were cut off on export": any(step.exchange.is_cut for step in self._steps),
        }
        return ", and ".join(loss for loss, count in losses.items() if count) or None

    def not_shown(self, events: list[dict[str, Any]]) -> list[Any]:
        """Further choices, and what only the spans around a model's call have."""
        shown = {event["text"] for event in events}
        hidden: list[Part] = []
        for step in self._steps:
            inputs, outputs, _, other_choices = step.exchange
            hidden += inputs * step.inputs_inside + outputs * step.outputs_inside + other_choices
        texts = dict.fromkeys(part.text for part in hidden if part.text not in shown)
        return [without_secrets(parsed(text)) for text in texts]

    def notes(self, events: list[dict[str, Any]]) -> Iterator[str]:
        """What the user should know about the trace."""
        if any(step.exchange.other_choices for step in self._steps):
            yield "have a reply with several choices, of which the first is judged"
        if any(step.span.error and step.kind != "tool" for step in self._steps):
            yield "have a model call or an agent that failed"
        agents = (step for step in self._steps if step.kind == "agent" and step.outputs_inside)
        answers = (parsed(part.text) for step in agents for part in step.exchange.outputs)
        shown = "".join(event["text"] for event in events)
        if any(isinstance(text, str) and text.strip() not in shown for text in answers):
            yield "have an agent's answer that is not its model's, and that no judge sees"
        if not any(step.outputs for step in self._steps):
            yield "have no reply of a model"

    def _moments(self) -> list[tuple[_TraceStep, bool]]:
        """When each step starts, and when each tool or late answer ends, in order."""
        moments = []
        latest: dict[Exchange, Span] = {}
        for step in sorted(self._steps, key=lambda step: step.span.start):
            span, outer = step.span, step.outer
            if step.kind == "tool":
                # Two instrumentations may each give one run of a tool a span, one within the other.
                around = outer and outer.kind == "tool" and outer.span.call().tool
                if around != span.call().tool:
                    moments += [(span.start, step, False), (max(span.start, span.end), step, True)]
            elif step.inputs or step.outputs:
                shown = Exchange(step.inputs, step.outputs)
                if not (shown in latest and latest[shown].is_same_call(span)):
                    moments.append((span.end if step.inputs_inside else span.start, step, False))
                    moments += [(max(span.start, span.end), step, True)] * step.answers_last
                latest[shown] = span
        return [(step, ended) for _, step, ended in sorted(moments, key=lambda moment: moment[0])]


def _steps(spans: Sequence[Span]) -> Iterator[_TraceStep]:
    """The spans that matter, each after those around it. An evaluator's are left out."""
    unique = list({span.id or index: span for index, span in enumerate(spans)}.values())
    # Phoenix lists the newest first, and in milliseconds a quick tool starts with the next call.
    unique.sort(key=lambda span: (span.start, span.end != span.start))
    known = {span.id for span in unique if span.id}
    children = defaultdict(list)
    for span in unique:
        children[span.parent if span.parent in known else None].append(span)
    # Spans that are each other's parents have no root, so every span is a last resort.
    roots = [*children.pop(None, []), *unique]
    stack: list[tuple[Span, _TraceStep | None, bool]] = [(one, None, False) for one in roots[::-1]]
    visited = set()
    while stack:
        span, outer, is_hidden = stack.pop()
        if id(span) in visited:
            continue
        visited.add(id(span))
        kind = span.kind
        is_hidden |= kind in _UNSEEN
        found = Exchange() if is_hidden or kind == "tool" else span.exchange()
        if not is_hidden and (kind in ("tool", "agent") or found.inputs or found.outputs):
            actor = span.agent or (outer.actor if outer else MODEL)
            outer = _TraceStep(span=span, kind=kind, actor=actor, exchange=found, outer=outer)
            yield outer
        stack += [(child, outer, is_hidden) for child in children.get(span.id, [])[::-1]]
