// The AXI handshake rules, as seen at a core's ports. test_proofs.py proves them with yosys.
//
// The solver drives every input, reset included, within the rules that AXI sets for a master.
// Defined by the test: CONTROL and FLUSH, from the wire description, and IGNORED_READY. Each bit of IGNORED_READY hides one
// READY from the core. That breaks a rule, which the proof must then notice.

// One channel: VALID is low after reset, and once high it stays, with its payload, until READY.
module channel #(parameter WIDTH = 1, parameter FROM_CORE = 1) (
    input clock, resetn, exempt, valid, ready,
    input [WIDTH-1:0] payload
);
    reg was_reset = 1, was_stalled = 0;
    reg [WIDTH-1:0] offered;
    always @(posedge clock) begin
        was_reset <= !resetn;
        was_stalled <= resetn && !exempt && valid && !ready;
        offered <= payload;
    end

    wire compliant = !(was_reset && valid) && (!was_stalled || (valid && payload == offered));
    always @* begin
        if (FROM_CORE) assert (compliant);
        else assume (compliant);
    end
    always @* cover (was_stalled && valid && ready);
endmodule

// A request gets one response, and there is none without a request. An idle core takes a request in a clock.
module access (input clock, resetn, requested, accepted, valid, ready);
    reg pending = 0, was_delayed = 0;
    always @(posedge clock) begin
        pending <= resetn && (accepted || (pending && !ready));
        was_delayed <= resetn && requested && !accepted && !pending;
    end

    always @* begin
        assert (valid == pending);
        assert (!(accepted && pending));
        assert (!was_delayed || accepted);
    end
endmodule

module axi_rules (
    input aclk, aresetn,
    input [11:0] awaddr, araddr,
    input [31:0] wdata, in_data,
    input [3:0] wstrb, in_keep,
    input awvalid, wvalid, bready, arvalid, rready, in_valid, in_last, out_ready
);
    wire awready, wready, bvalid, arready, rvalid, in_ready, out_valid, out_last;
    wire [1:0] bresp, rresp;
    wire [31:0] rdata, out_data;
    wire [3:0] out_keep;
    localparam [2:0] IGNORED_READY = `IGNORED_READY;

    cuemem_core core (
        .aclk(aclk), .aresetn(aresetn),
        .s_axi_awaddr(awaddr), .s_axi_awvalid(awvalid), .s_axi_awready(awready),
        .s_axi_wdata(wdata), .s_axi_wstrb(wstrb), .s_axi_wvalid(wvalid), .s_axi_wready(wready),
        .s_axi_bresp(bresp), .s_axi_bvalid(bvalid), .s_axi_bready(bready || IGNORED_READY[0]),
        .s_axi_araddr(araddr), .s_axi_arvalid(arvalid), .s_axi_arready(arready),
        .s_axi_rdata(rdata), .s_axi_rresp(rresp), .s_axi_rvalid(rvalid), .s_axi_rready(rready || IGNORED_READY[1]),
        .s_axis_tdata(in_data), .s_axis_tkeep(in_keep), .s_axis_tlast(in_last),
        .s_axis_tvalid(in_valid), .s_axis_tready(in_ready),
        .m_axis_tdata(out_data), .m_axis_tkeep(out_keep), .m_axis_tlast(out_last),
        .m_axis_tvalid(out_valid), .m_axis_tready(out_ready || IGNORED_READY[2])
    );

    // The one exception: in the clock after the host writes FLUSH, the core may withdraw a reply.
    reg flushing = 0;
    always @(posedge aclk)
        flushing <= awvalid && awready && awaddr >> 2 == `CONTROL >> 2 && wstrb[0] && (wdata & `FLUSH);

    channel #(12, 0) aw (aclk, aresetn, 1'b0, awvalid, awready, awaddr);
    channel #(36, 0) w (aclk, aresetn, 1'b0, wvalid, wready, {wstrb, wdata});
    channel #(12, 0) ar (aclk, aresetn, 1'b0, arvalid, arready, araddr);
    channel #(37, 0) requests (aclk, aresetn, 1'b0, in_valid, in_ready, {in_last, in_keep, in_data});
    channel #(2, 1) b (aclk, aresetn, 1'b0, bvalid, bready, bresp);
    channel #(34, 1) r (aclk, aresetn, 1'b0, rvalid, rready, {rresp, rdata});
    channel #(37, 1) replies (aclk, aresetn, flushing, out_valid, out_ready, {out_last, out_keep, out_data});
    access writes (aclk, aresetn, awvalid && wvalid, awvalid && awready, bvalid, bready);
    access reads (aclk, aresetn, arvalid, arvalid && arready, rvalid, rready);

    always @* begin
        assert ((awvalid && awready) == (wvalid && wready));
        assert (!(bvalid && bresp[0]) && !(rvalid && rresp[0]));  // no EXOKAY, which AXI4-Lite forbids
        assert (!out_valid || &out_keep);
        cover (out_valid && out_ready && !out_last);  // an answer has come through the datapath
        cover (out_valid && flushing);
    end
endmodule
