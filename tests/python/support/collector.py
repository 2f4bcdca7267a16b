"""An OTLP receiver on loopback, over HTTP and gRPC, which decodes what it is sent with OpenTelemetry's own protos."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

HTTP_PATHS = {"/v1/traces": ExportTraceServiceRequest, "/v1/metrics": ExportMetricsServiceRequest}
GRPC_SERVICES = {
    "opentelemetry.proto.collector.trace.v1.TraceService": ExportTraceServiceRequest,
    "opentelemetry.proto.collector.metrics.v1.MetricsService": ExportMetricsServiceRequest,
}


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    failed: bool
    attributes: dict


def _value(value):
    kind = value.WhichOneof("value")
    return [_value(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def _attributes(item):
    return {pair.key: _value(pair.value) for pair in item.attributes}


class Collector:
    def __init__(self):
        self.requests, self.headers = [], []
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.collector = self
        threading.Thread(target=self._http.serve_forever, args=(0.02,), daemon=True).start()
        handlers = [self._grpc_handler(*service) for service in GRPC_SERVICES.items()]
        self._grpc = grpc.server(ThreadPoolExecutor(2), handlers)
        self._ports = {"http/protobuf": self._http.server_port, "grpc": self._grpc.add_insecure_port("127.0.0.1:0")}
        self._grpc.start()

    def _grpc_handler(self, name, message):
        def export(request, context):
            self.take(request, context.invocation_metadata())
            return b""

        method = grpc.unary_unary_rpc_method_handler(export, message.FromString)
        return grpc.method_handlers_generic_handler(name, {"Export": method})

    def take(self, request, headers):
        self.requests.append(request)
        self.headers.append({name.lower(): value for name, value in headers})

    def env(self, protocol="http/protobuf"):
        """The variables that make a server export here."""
        return {
            "OTEL_SDK_DISABLED": "false",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{self._ports[protocol]}",
            "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        }

    def spans(self, name):
        resources = [each for request in self.requests for each in getattr(request, "resource_spans", [])]
        return [
            Span(name, s.trace_id.hex(), s.span_id.hex(), s.parent_span_id.hex(), s.status.code == 2, _attributes(s))
            for resource in resources
            for scope in resource.scope_spans
            for s in scope.spans
            if s.name == name
        ]

    def metrics(self):
        resources = [each for request in self.requests for each in getattr(request, "resource_metrics", [])]
        return {each.name: each for resource in resources for scope in resource.scope_metrics for each in scope.metrics}

    def holds(self, text):
        """Whether the text is anywhere in what was received."""
        return any(text.encode() in request.SerializeToString() for request in self.requests)

    def close(self):
        self._http.shutdown()
        self._http.server_close()
        self._grpc.stop(None)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        is_otlp = self.path in HTTP_PATHS and self.headers["content-type"] == "application/x-protobuf"
        if is_otlp:
            self.server.collector.take(HTTP_PATHS[self.path].FromString(body), self.headers.items())
        self.send_response(200 if is_otlp else 404)
        self.send_header("content-length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
