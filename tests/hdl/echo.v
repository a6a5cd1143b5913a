// A mock of the core: the stream comes back inverted, and address 0 is the only register.
module echo (
    input aclk, input aresetn,
    input [127:0] s_axis_tdata, input [15:0] s_axis_tkeep,
    input s_axis_tvalid, output s_axis_tready, input s_axis_tlast,
    output reg [127:0] m_axis_tdata, output reg m_axis_tvalid, input m_axis_tready, output reg m_axis_tlast,
    input [7:0] s_axi_awaddr, input s_axi_awvalid, output s_axi_awready,
    input [31:0] s_axi_wdata, input [3:0] s_axi_wstrb, input s_axi_wvalid, output s_axi_wready,
    output reg [1:0] s_axi_bresp, output reg s_axi_bvalid, input s_axi_bready,
    input [7:0] s_axi_araddr, input s_axi_arvalid, output s_axi_arready,
    output reg [31:0] s_axi_rdata, output reg [1:0] s_axi_rresp, output reg s_axi_rvalid, input s_axi_rready
);
    assign s_axis_tready = !m_axis_tvalid || m_axis_tready;
    assign s_axi_awready = s_axi_awvalid && s_axi_wvalid && !s_axi_bvalid;
    assign s_axi_wready = s_axi_awready;
    assign s_axi_arready = !s_axi_rvalid;

    always @(posedge aclk) begin
        if (s_axis_tready) {m_axis_tvalid, m_axis_tlast, m_axis_tdata} <= {s_axis_tvalid && &s_axis_tkeep, s_axis_tlast, ~s_axis_tdata};
        s_axi_bvalid <= s_axi_awready || (s_axi_bvalid && !s_axi_bready);
        s_axi_rvalid <= s_axi_rvalid ? !s_axi_rready : s_axi_arvalid;
        if (s_axi_awready) s_axi_bresp <= s_axi_awaddr == 0 ? 0 : 3;
        if (s_axi_awready && s_axi_awaddr == 0) s_axi_rdata <= s_axi_wdata;
        if (s_axi_arready) s_axi_rresp <= s_axi_araddr == 0 ? 0 : 2;
        if (!aresetn) {m_axis_tvalid, s_axi_bvalid, s_axi_rvalid, s_axi_rdata} <= 0;
    end
endmodule
