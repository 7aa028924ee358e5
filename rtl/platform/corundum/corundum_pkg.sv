// What the bridge and a Corundum design around it agree on. See docs/using/corundum.md.
package corundum_pkg;
  import bridge_pkg::*;

  localparam logic [31:0] AppId = 32'h1234_4E56;  // Also in nvbridge/hw/bus/mqnic.py.

  // The bit of tuser, in both directions, that marks a bad frame.
  localparam int UserBad = 0;

  typedef struct packed {
    logic                       user_clk;
    card_pkg::from_root_block_t block;
  } from_root_t;

  typedef struct packed {
    logic                     perst;  // In the NIC's clock, and active high.
    card_pkg::to_root_block_t block;
  } to_root_t;

  // The two levels of each Ethernet port may come from any clock.
  typedef struct packed {
    logic [EthPorts-1:0]        fec_lock;
    logic [EthPorts-1:0]        link_up;
    from_root_t [RootPorts-1:0] root;
  } gpio_in_t;

  typedef struct packed {to_root_t [RootPorts-1:0] root;} gpio_out_t;

  // The bridge's identity on one Ethernet port.
  typedef struct packed {
    logic             enable;
    header_pkg::mac_t mac;
  } station_t;
endpackage
