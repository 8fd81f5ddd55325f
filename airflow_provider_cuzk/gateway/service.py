"""The eight calls. They wait on the event loop, so any number of callers can block in `Prove`."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import grpc

from airflow_provider_cuzk.errors import BadInputError, CuzkError, PermanentError, explain
from airflow_provider_cuzk.gateway import circuits, wire
from airflow_provider_cuzk.gateway.answers import answer
from airflow_provider_cuzk.gateway.desk import Desk, QueueFullError
from airflow_provider_cuzk.gateway.orders import Order, kept_form
from airflow_provider_cuzk.gateway.requests import job_of
from airflow_provider_cuzk.gateway.status import Status
from airflow_provider_cuzk.kinds import Kind
from airflow_provider_cuzk.launch.host import Host
from airflow_provider_cuzk.logs import Log

Fields = dict[str, Any]

_READS_AT_ONCE = 2
"""Of each kind. Reading a request takes several times its size."""

_DETAIL_LENGTH = 2000
"""A status travels in a header, and clients drop the call if that is too long."""


class UnknownJobError(CuzkError):
    """Neither the gateway nor the store knows the id."""


_CODES = (
    (UnknownJobError, grpc.StatusCode.NOT_FOUND),
    (QueueFullError, grpc.StatusCode.RESOURCE_EXHAUSTED),
    (BadInputError, grpc.StatusCode.INVALID_ARGUMENT),
    (PermanentError, grpc.StatusCode.FAILED_PRECONDITION),
    (CuzkError, grpc.StatusCode.UNAVAILABLE),
)


class Service:
    def __init__(self, desk: Desk, host: Host, log: Log) -> None:
        self._desk, self._host, self._log = desk, host, log
        self._status = Status(desk, host)
        self._readers = {kind: ThreadPoolExecutor(_READS_AT_ONCE) for kind in Kind}
        self._loader = ThreadPoolExecutor(1)
        self._fetchers = ThreadPoolExecutor(_READS_AT_ONCE)

    def handler(self) -> grpc.GenericRpcHandler:
        methods = {
            "SubmitProof": self._submit,
            "AwaitProof": self._await,
            "Prove": self._prove,
            "CancelProof": self._cancel,
            "GetStatus": self._get_status,
            "GetMetrics": self._get_metrics,
            "PreloadSRS": self._preload,
            "EvictSRS": self._evict,
        }
        handlers = {name: _unary(call, methods[name]) for name, call in wire.CALLS.items()}
        return grpc.method_handlers_generic_handler(wire.SERVICE, handlers)

    async def _submit(self, request: Any) -> Fields:
        order = await self._take(_kind_of(request), request)
        ahead = sum(_goes_before(other, order) for other in self._desk.orders)
        return {"job_id": order.ticket.job_id, "queue_position": ahead if order.is_open else 0}

    async def _await(self, request: Any) -> Fields:
        order = await self._find(request.job_id)
        return await self._outcome(order, request.job_id, request.timeout_ms / 1000 or None)

    async def _prove(self, request: Any) -> Fields:
        if not request.HasField("submit"):
            raise BadInputError("the request has no submit")
        kind = _kind_of(request.submit)
        try:
            order = await self._take(kind, request.submit)
        except (
            PermanentError
        ) as error:  # In cuzk, a job that cannot be proved is a call that works.
            return {"result": {"status": "FAILED", "error_message": str(error)}}
        return {"result": await self._outcome(order, order.ticket.job_id, None)}

    async def _cancel(self, request: Any) -> Fields:
        order = self._desk.find(request.job_id)
        return {"was_running": bool(order and await asyncio.to_thread(order.end, "cancelled"))}

    async def _get_status(self, _: Any) -> Fields:
        return await asyncio.to_thread(self._status.fields)

    async def _get_metrics(self, _: Any) -> Fields:
        return {"prometheus_text": await asyncio.to_thread(self._status.prometheus_text)}

    async def _preload(self, request: Any) -> Fields:
        def load() -> Fields:
            with self._desk.express.engine() as engine:
                return circuits.preload(engine, request.circuit_id)

        # Not in the loop's own threads: it may take minutes, and they hand out proofs.
        return await asyncio.wrap_future(self._loader.submit(load))

    async def _evict(self, request: Any) -> Fields:
        return await asyncio.to_thread(circuits.evict, self._host, request.circuit_id)

    async def _take(self, kind: Kind, request: Any) -> Order:
        def take() -> Order:
            try:
                return self._desk.take(job_of(kind, request), request.request_id)
            except CuzkError as error:
                self._log(f"{kind} {kept_form(request.request_id)!r}: refused, because {error}")
                raise

        # Shielded, so that a request that has arrived is not lost with its connection.
        order = await asyncio.shield(asyncio.wrap_future(self._readers[kind].submit(take)))
        await asyncio.wrap_future(order.accepted)
        return order

    async def _find(self, name: str) -> Order | None:
        """None for a job that only the store still knows."""
        if order := self._desk.find(name):
            await asyncio.wrap_future(order.accepted)
            return order
        with suppress(BadInputError):
            if await self._fetch_proof(name):
                return None
        raise UnknownJobError(f"there is no job {kept_form(name)!r}")

    async def _fetch_proof(self, name: str) -> bool:
        """Not in the loop's own threads, which a slow bucket must not take from WinningPoSt."""
        return await asyncio.wrap_future(self._fetchers.submit(self._desk.fetch_proof, name))

    async def _outcome(self, order: Order | None, name: str, seconds: float | None) -> Fields:
        if order is None:
            return await asyncio.to_thread(answer, self._desk, name, None)
        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.wrap_future(order.ended), seconds)
        if order.ticket.ending == "failed" and order.run:  # It may have been retried by hand.
            with suppress(CuzkError):
                await self._fetch_proof(order.ticket.job_id)
        return await asyncio.to_thread(answer, self._desk, order.ticket.job_id, order.ticket)


def _kind_of(request: Any) -> Kind:
    if request.proof_kind not in wire.KINDS:
        raise BadInputError(f"proof_kind {request.proof_kind} is no kind of proof")
    return wire.KINDS[request.proof_kind]


def _goes_before(one: Order, other: Order) -> bool:
    ranks = [(-each.ticket.kind.urgency, each.ticket.received_at) for each in (one, other)]
    return one.is_open and ranks[0] < ranks[1]


def _unary(
    call: wire.Call, method: Callable[[Any], Awaitable[Fields]]
) -> "grpc.RpcMethodHandler[Any, Any]":
    async def handle(request: Any, context: "grpc.aio.ServicerContext[Any, Any]") -> Any:
        try:
            return call.response(**await method(request))
        except Exception as cause:
            error = explain(cause)
            code = next(code for kind, code in _CODES if isinstance(error, kind))
            await context.abort(code, str(error)[:_DETAIL_LENGTH])

    return grpc.unary_unary_rpc_method_handler(
        handle, call.request.FromString, call.response.SerializeToString
    )
