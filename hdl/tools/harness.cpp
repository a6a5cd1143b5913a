// Bus models around a Verilated core, with a C interface for ctypes (see verilator.py).
//
//   queued bytes --> s_axis  +------+  m_axis --> the buffer of bench_take()
//   read(), write() <-> s_axi | core |
//                            +------+
//
// Each of the seven channels stalls by its own random draw. A source that has raised valid holds it
// until the handshake, as AXI requires.

#include <cstdint>
#include <cstring>
#include <deque>
#include <random>
#include <vector>

#include "Vcore.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

constexpr size_t BEAT = sizeof(Vcore::s_axis_tdata);
static_assert(BEAT == sizeof(Vcore::m_axis_tdata), "both streams have one width");
constexpr int RESET_CYCLES = 16;
constexpr int TIMED_OUT = -1;

struct Beat {
    uint8_t data[BEAT];
    bool last;
};

// The model starts its thread pool from the context, so the context is set up first.
struct SerialContext : VerilatedContext {
    SerialContext() { threads(1); }
};

struct Bench {
    SerialContext context;
    Vcore core{&context};
    std::minstd_rand random;
    double stall = 0;
    uint64_t cycles = 0;
    uint64_t idle = 0;  // cycles since the last beat moved on a stream

    std::deque<Beat> queue;
    uint8_t* sink = nullptr;
    size_t sink_bytes = 0;
    bool ended = false;

    // The AXI-Lite handshakes that are still to come, and the result of the last one.
    bool pending_aw = false, pending_w = false, pending_b = false, pending_ar = false, pending_r = false;
    uint32_t data = 0;
    int response = 0;

    bool is_unstalled() { return stall == 0 || random() >= stall * random.max(); }
    bool is_receiving() const { return sink_bytes >= BEAT && !ended; }

    void offer(CData& valid, bool has_data) { valid = has_data && (valid || is_unstalled()); }

    void drive() {
        offer(core.s_axis_tvalid, !queue.empty());
        if (core.s_axis_tvalid) {
            std::memcpy(&core.s_axis_tdata, queue.front().data, BEAT);
            core.s_axis_tlast = queue.front().last;
        }
        offer(core.s_axi_awvalid, pending_aw);
        offer(core.s_axi_wvalid, pending_w);
        offer(core.s_axi_arvalid, pending_ar);
        core.m_axis_tready = is_receiving() && is_unstalled();
        core.s_axi_bready = pending_b && is_unstalled();
        core.s_axi_rready = pending_r && is_unstalled();
    }

    // Records what the coming edge transfers. Returns whether that includes an input beat.
    bool sample() {
        if (core.s_axi_awvalid && core.s_axi_awready) pending_aw = false;
        if (core.s_axi_wvalid && core.s_axi_wready) pending_w = false;
        if (core.s_axi_arvalid && core.s_axi_arready) pending_ar = false;
        if (core.s_axi_bvalid && core.s_axi_bready) {
            pending_b = false;
            response = core.s_axi_bresp;
        }
        if (core.s_axi_rvalid && core.s_axi_rready) {
            pending_r = false;
            response = core.s_axi_rresp;
            data = core.s_axi_rdata;
        }
        if (core.m_axis_tvalid && core.m_axis_tready) {
            std::memcpy(sink, &core.m_axis_tdata, BEAT);
            sink += BEAT;
            sink_bytes -= BEAT;
            ended = core.m_axis_tlast;
            idle = 0;
        }
        return core.s_axis_tvalid && core.s_axis_tready;
    }

    void tick() {
        drive();
        core.aclk = 0;
        core.eval();
        ++idle;
        const bool accepted = sample();
        core.aclk = 1;
        core.eval();
        if (accepted) {
            queue.pop_front();
            core.s_axis_tvalid = 0;
            idle = 0;
        }
        ++cycles;
    }

    void drop_queue() {
        queue.clear();
        core.s_axis_tvalid = 0;
    }

    int finish_access(uint64_t timeout_cycles) {
        for (uint64_t i = 0; i < timeout_cycles && (pending_b || pending_r); ++i) tick();
        const bool timed_out = pending_b || pending_r;
        pending_aw = pending_w = pending_b = pending_ar = pending_r = false;
        return timed_out ? TIMED_OUT : response;
    }
};

}  // namespace

// The runtime asks for the time when it reports an error.
double sc_time_stamp() { return 0; }

EXPORT Bench* bench_open(uint32_t seed) {
    Bench* bench = new Bench;
    bench->random.seed(seed);
    // One bit a byte, and no more: Verilator expects the unused bits of a port to be zero.
    std::memset(&bench->core.s_axis_tkeep, BEAT < 8 ? (1 << BEAT % 8) - 1 : 0xFF, (BEAT + 7) / 8);
    return bench;
}

EXPORT void bench_close(Bench* bench) {
    Verilated::threadContextp(&bench->context);  // the model unregisters from this thread's context
    delete bench;
}

EXPORT uint64_t bench_beat_bytes(Bench*) { return BEAT; }
EXPORT uint64_t bench_cycles(Bench* bench) { return bench->cycles; }
EXPORT uint64_t bench_idle(Bench* bench) { return bench->idle; }
EXPORT uint64_t bench_pending(Bench* bench) { return bench->queue.size() * BEAT; }
EXPORT uint64_t bench_ended(Bench* bench) { return bench->ended; }
EXPORT void bench_stall(Bench* bench, double chance) { bench->stall = chance; }
EXPORT void bench_cancel(Bench* bench) { bench->drop_queue(); }

EXPORT void bench_tick(Bench* bench, uint64_t cycles) {
    while (cycles--) bench->tick();
}

EXPORT void bench_reset(Bench* bench) {
    bench->drop_queue();
    bench->core.aresetn = 0;
    bench_tick(bench, RESET_CYCLES);
    bench->core.aresetn = 1;
    bench->tick();
}

// Both accesses return the AXI response, or TIMED_OUT.
EXPORT int bench_write(Bench* bench, uint32_t address, uint32_t value, uint32_t strobe, uint64_t timeout_cycles) {
    bench->core.s_axi_awaddr = address;
    bench->core.s_axi_wdata = value;
    bench->core.s_axi_wstrb = strobe;
    bench->pending_aw = bench->pending_w = bench->pending_b = true;
    return bench->finish_access(timeout_cycles);
}

EXPORT int bench_read(Bench* bench, uint32_t address, uint32_t* value, uint64_t timeout_cycles) {
    bench->core.s_axi_araddr = address;
    bench->pending_ar = bench->pending_r = true;
    const int response = bench->finish_access(timeout_cycles);
    *value = bench->data;
    return response;
}

EXPORT void bench_send(Bench* bench, const uint8_t* bytes, uint64_t size, bool last) {
    for (uint64_t offset = 0; offset < size; offset += BEAT) {
        Beat& beat = bench->queue.emplace_back();
        std::memcpy(beat.data, bytes + offset, BEAT);
        beat.last = last && offset + BEAT == size;
    }
}

// Starts a wait: resets the last packet's end and the time spent idle.
EXPORT void bench_begin(Bench* bench) {
    bench->ended = false;
    bench->idle = 0;
}

// Runs for at most `cycles`, until TLAST or a full buffer. Returns the bytes received.
EXPORT uint64_t bench_take(Bench* bench, uint8_t* buffer, uint64_t size, uint64_t cycles) {
    bench->ended = false;
    bench->sink = buffer;
    bench->sink_bytes = size;
    while (cycles-- && bench->is_receiving()) bench->tick();
    const uint64_t received = size - bench->sink_bytes;
    bench->sink_bytes = 0;
    return received;
}

// Runs for at most `cycles`, until the core has taken all that was queued.
EXPORT void bench_drain(Bench* bench, uint64_t cycles) {
    while (cycles-- && !bench->queue.empty()) bench->tick();
}
