// Counts commands, bytes and time by namespace, SSD, port and host, with a histogram of the times
// for each SSD. It never holds the target up.
module meter
  import bridge_pkg::*;
  import meter_pkg::*;
(
  input  logic     clk_i,
  input  logic     rst_i,
  /* verilator lint_off UNUSEDSIGNAL */
  input  time_us_t now_us_i,
  /* verilator lint_on UNUSEDSIGNAL */
  input  reg_req_t reg_req_i,
  output reg_rsp_t reg_rsp_o,
  output logic     idle_o,

  input  ending_t  ending_i
);
  localparam int Groups = 4;
  localparam int Hosts = Connections / 2;
  localparam int Members[Groups] = '{Namespaces, Ssds, EthPorts, Hosts};  // As in meter_regs.rdl.

  typedef logic [$clog2(Hosts)-1:0] index_t;

  typedef struct packed {
    port_t                    port;
    logic [$clog2(Hosts)-1:0] host;
  } owner_t;

  meter_regs_pkg::meter_regs__in_t  status;
  /* verilator lint_off UNUSEDSIGNAL */
  meter_regs_pkg::meter_regs__out_t regs;
  /* verilator lint_on UNUSEDSIGNAL */

  meter_regs u_regs (
    .clk(clk_i), .rst(rst_i), .req_i(reg_req_i), .rsp_o(reg_rsp_o),
    .hwif_in(status), .hwif_out(regs)
  );

  logic              assigns_q, load_waits_q, load_done_q, owners_cleared, loads;
  conn_t             assigned_conn_q;
  owner_t            assigned_q, owner;
  index_t            load_index_q, indexes[Groups];
  logic [1:0]        load_group_q;
  kind_e             load_kind_q;
  /* verilator lint_off UNUSEDSIGNAL */
  ending_t           ending_q;
  /* verilator lint_on UNUSEDSIGNAL */
  stamp_us_t         us_q;
  logic [Groups-1:0] adds, loaded_valid, table_idle;
  counts_t           loaded[Groups], counts_q;

  state_ram #(.data_t(owner_t), .Depth(Connections), .Style("distributed")) u_owners (
    .clk_i, .rst_i, .ready_o(owners_cleared),
    .write_i(assigns_q), .write_addr_i(assigned_conn_q), .write_data_i(assigned_q),
    .read_i(ending_i.valid), .read_addr_i(ending_i.conn), .read_data_o(owner)
  );

  assign loads   = load_waits_q && !ending_q.valid;
  assign adds    = {{2{ending_q.valid}}, ending_q.valid && ending_q.on_ssd, ending_q.valid};
  assign indexes = '{
      index_t'(ending_q.ns), index_t'(ending_q.ssd), index_t'(owner.port), index_t'(owner.host)
  };

  for (genvar i = 0; i < Groups; i++) begin : g_group
    meter_table #(.Members(Members[i])) u_table (
      .clk_i, .rst_i,
      .add_i(adds[i]), .load_i(loads && load_group_q == i),
      .index_i($clog2(Members[i])'(ending_q.valid ? indexes[i] : load_index_q)),
      .kind_i(ending_q.valid ? ending_q.sample.kind : load_kind_q),
      .bytes_i(ending_q.sample.bytes), .us_i(us_q),
      .loaded_valid_o(loaded_valid[i]), .loaded_o(loaded[i]), .idle_o(table_idle[i])
    );
  end

  logic        bucket_waits_q, bucket_done_q, writes_q, loads_bucket, bucket_valid, histogram_idle;
  ssd_t        ssd_q;
  bucket_t     bucket_q;
  logic [31:0] bucket_count;

  assign loads_bucket = bucket_waits_q && !ending_q.valid;

  meter_histogram u_histogram (
    .clk_i, .rst_i,
    .add_i(ending_q.valid && ending_q.on_ssd && ending_q.sample.kind inside {KIND_READ, KIND_WRITE}),
    .load_i(loads_bucket), .ssd_i(ending_q.valid ? ending_q.ssd : ssd_q),
    .writes_i(ending_q.valid ? ending_q.sample.kind == KIND_WRITE : writes_q),
    .us_i(us_q), .bucket_i(bucket_q),
    .loaded_valid_o(bucket_valid), .loaded_o(bucket_count), .idle_o(histogram_idle)
  );

  always_ff @(posedge clk_i) begin
    bucket_waits_q <= !rst_i && (regs.load_bucket.req || (bucket_waits_q && !loads_bucket));
    bucket_done_q  <= bucket_valid;
    if (reg_req_i.valid) begin
      ssd_q    <= regs.load_bucket.wr_data.ssd;
      writes_q <= regs.load_bucket.wr_data.writes;
      bucket_q <= regs.load_bucket.wr_data.bucket;
    end
  end

  always_ff @(posedge clk_i) begin
    if (ending_i.valid) begin
      ending_q <= ending_i;
      us_q     <= stamp_us_t'(now_us_i) - ending_i.sample.arrived;
    end
    ending_q.valid <= ending_i.valid && !rst_i;

    assigns_q    <= regs.connection.req;
    load_waits_q <= !rst_i && (regs.load.req || (load_waits_q && !loads));
    load_done_q  <= loaded_valid != '0;
    if (reg_req_i.valid) begin
      assigned_conn_q <= regs.connection.wr_data.conn;
      assigned_q      <= '{port: regs.connection.wr_data.port, host: regs.connection.wr_data.host};
      load_index_q    <= index_t'(regs.load.wr_data.index);
      load_group_q    <= regs.load.wr_data.group;
      load_kind_q     <= kind_e'(regs.load.wr_data.kind);
    end
    if (loaded_valid != '0) counts_q <= loaded[load_group_q];
    if (bucket_valid) counts_q[31:0] <= bucket_count;
    idle_o <= owners_cleared && table_idle == '1 && histogram_idle && !ending_q.valid && !rst_i;
  end

  always_comb begin
    status.load.wr_ack        = load_done_q;
    status.load_bucket.wr_ack = bucket_done_q;
    status.connection.wr_ack  = assigns_q;
    for (int i = 0; i < $size(status.counts); i++) status.counts[i].value.next = counts_q[32*i+:32];
  end
endmodule
