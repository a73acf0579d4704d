"""What is compared: each subject's program, what it does for an event, and which measurements fit it."""

from dataclasses import dataclass, field

LATENCY = ("burst", "threads", "warm", "cold", "first")
ONE_SERIES = ("throughput 1",)
MANY_SERIES = ("throughput 1", "throughput 100", "throughput 10000")


@dataclass(frozen=True)
class CallSite:
    """For compile time and code size: `statement` uses `step`, `x` and the declarations."""

    header: str
    declarations: str
    statement: str


@dataclass(frozen=True)
class Subject:
    name: str
    program: str
    work: str
    measurements: tuple[str, ...]
    variant: str = ""
    environment: dict[str, str] = field(default_factory=dict)
    call_site: CallSite | None = None
    launcher: str = ""  # a script in this folder, which runs the program

    @property
    def is_peer(self) -> bool:
        return self.program not in ("ringtap", "clock")


ITEM = "struct Item { unsigned long time; long step; double values[6]; };"
LOG = '"step {}, epoch {}, loss {}, grad_norm {}", step, 1, x, x'

CLOCK = Subject(
    "bare clock", "clock", "Reads the CPU's counter", ("burst", "threads", "warm", "cold", "loops")
)
LEAST_RING = Subject(
    "least ring",
    "clock",
    "A stamp, a number and an index, with no check of any kind",
    ("burst", "cold"),
    "stamped",
)
EMIT = Subject(
    "RINGTAP_EMIT",
    "ringtap",
    "A stamped training step of four numbers. The consumer keeps its summary and three series, with "
    "statistics, quantiles and detection.",
    (*LATENCY, *ONE_SERIES, "reaction", "idle", "loops"),
    call_site=CallSite(
        "ringtap/emit.hpp",
        "",
        "RINGTAP_EMIT(ringtap::training::Step{.step = step, .epoch = 1, .loss = x, .grad_norm = x});",
    ),
)
VALUE = Subject(
    "RINGTAP_VALUE",
    "ringtap",
    "A stamped number. The consumer keeps its series, with statistics, quantiles and detection.",
    ("burst", *MANY_SERIES),
    "value",
)
SAMPLE = Subject("RINGTAP_SAMPLE", "ringtap", "The same with no stamp", ("burst", "loops"), "sample")
SCOPE = Subject("RINGTAP_SCOPE", "ringtap", "Two clock reads, and a duration's series", ("burst",), "scope")
REQUEST = Subject(
    "ringtap, a request's span", "ringtap", "Two events, and a model's summary", ("burst",), "request"
)
TAGGED = Subject("ringtap, a span with tags", "ringtap", "The same with an id and tags", ("burst",), "tagged")
TEXT = Subject("ringtap, with text", "ringtap", "An event with 51 bytes of text", ("burst",), "text")
BOOST = Subject(
    "Boost spsc_queue",
    "boost",
    "A stamped 64-byte record, in 1 MiB for each thread. The consumer only reads it, and naps 20 µs.",
    (*LATENCY, *ONE_SERIES, "reaction", "idle", "loops"),
    call_site=CallSite(
        "boost/lockfree/spsc_queue.hpp",
        ITEM + "extern boost::lockfree::spsc_queue<Item, boost::lockfree::capacity<16383>> queue;",
        "queue.push(Item{ticks(), step, {1, x, x}});",
    ),
)
QUILL = Subject(
    "Quill",
    "quill",
    "A stamped message of four numbers, in a preallocated 1 MiB that blocks, with QUILL_X86ARCH. The backend "
    "formats it for a sink that only counts.",
    BOOST.measurements,
    call_site=CallSite(
        "quill/LogMacros.h",
        "#include <quill/Logger.h>\nextern quill::Logger* logger;",
        f"LOG_INFO(logger, {LOG});",
    ),
)
QUILL_VALUE = Subject("Quill, one number", "quill", "The same with one number", ("burst",), "value")
QUILL_TEXT = Subject(
    "Quill, with text",
    "quill",
    "The same with 51 bytes of text, of a length known only at run time",
    ("burst",),
    "text",
)
TRACY = Subject(
    "Tracy plot",
    "tracy",
    "A stamped number, through conda-forge's shared library, into a queue that grows without bound. Tracy's "
    "thread compresses it for loopback, where a thread that stands in for its server unpacks and "
    "counts it.",
    BOOST.measurements,
    call_site=CallSite("tracy/Tracy.hpp", "", 'TracyPlot("value", x);'),
)
TRACY_ZONE = Subject("Tracy zone", "tracy", "The same for a scope's begin and end", ("burst",), "zone")
TRACY_TEXT = Subject("Tracy message", "tracy", "The same for Quill's text", ("burst",), "text")
LTTNG = Subject(
    "LTTng-UST",
    "lttng",
    "A stamped tracepoint of four numbers, in 1 MiB for each CPU that blocks. Its consumer daemon writes the "
    "trace to memory. Throughput does not wait for the last MiB of that.",
    (*LATENCY, *ONE_SERIES, "loops"),
    launcher="lttng_session.sh",
)
MOODYCAMEL = Subject(
    "moodycamel",
    "moodycamel",
    "As Boost's, in one preallocated queue, with tokens",
    BOOST.measurements,
    call_site=CallSite(
        "concurrentqueue.h",
        ITEM + "extern moodycamel::ConcurrentQueue<Item> queue; extern moodycamel::ProducerToken token;",
        "queue.try_enqueue(token, Item{ticks(), step, {1, x, x}});",
    ),
)
PROMETHEUS = Subject(
    "prometheus-cpp",
    "prometheus",
    "Counts a number in one of 12 buckets of a kept histogram, on the caller's thread. No stamp.",
    (*LATENCY, *MANY_SERIES, "idle", "loops"),
    call_site=CallSite(
        "prometheus/histogram.h", "extern prometheus::Histogram* histogram;", "histogram->Observe(x);"
    ),
)

COLD_TAILS = (LEAST_RING, EMIT, QUILL)  # these get enough cold samples for a p99.9
SUBJECTS = (
    CLOCK,
    LEAST_RING,
    Subject("least ring, no stamp", "clock", "The floor of RINGTAP_SAMPLE", ("burst",), "unstamped"),
    Subject("least ring, two stamps", "clock", "The floor of RINGTAP_SCOPE", ("burst",), "timed"),
    EMIT,
    VALUE,
    SAMPLE,
    SCOPE,
    Subject("ringtap, switched off", "ringtap", "Tests a gate", ("burst",), "off"),
    REQUEST,
    TAGGED,
    TEXT,
    Subject(
        "ringtap, 0.1 ms nap",
        "ringtap",
        "As RINGTAP_EMIT, with `max_nap` at 0.1 ms",
        ("reaction", "idle"),
        environment={"RINGTAP_MAX_NAP_MS": "0.1"},
    ),
    QUILL,
    QUILL_VALUE,
    QUILL_TEXT,
    TRACY,
    TRACY_ZONE,
    TRACY_TEXT,
    LTTNG,
    BOOST,
    MOODYCAMEL,
    PROMETHEUS,
    Subject(
        "OpenTelemetry histogram",
        "opentelemetry",
        "The same with 16 buckets, an instrument for each series, and no attributes",
        (*LATENCY, *MANY_SERIES, "idle", "loops"),
        call_site=CallSite(
            "opentelemetry/metrics/sync_instruments.h",
            "extern opentelemetry::metrics::Histogram<double>* histogram;"
            "extern opentelemetry::context::Context context;",
            "histogram->Record(x, context);",
        ),
    ),
    Subject(
        "OpenTelemetry span",
        "opentelemetry",
        "A span with two attributes, through the simple processor to an exporter that only counts",
        (*LATENCY, *ONE_SERIES, "loops"),
        "span",
    ),
    Subject(
        "spdlog async",
        "spdlog",
        "Formats Quill's message on the caller's thread, into a queue that blocks. Its sink only counts.",
        BOOST.measurements,
        call_site=CallSite("spdlog/logger.h", "extern spdlog::logger* logger;", f"logger->info({LOG});"),
    ),
)
