# The PCIe blocks (PG213). ip/declarations/pcie.sv has the ports that these settings give them.
# `quad` holds lane 0, on its topmost transceiver; further lanes run downwards.

proc pcie_settings {generation lanes site quad} {
  lassign [dict get {3 {8.0_GT/s QPLL1 32} 4 {16.0_GT/s QPLL0 64}} $generation] speed pll lane_bits
  list \
    mode_selection               Advanced \
    pcie_blk_locn                $site \
    en_gt_selection              true \
    select_quad                  GTY_Quad_$quad \
    PL_LINK_CAP_MAX_LINK_SPEED   $speed \
    PL_LINK_CAP_MAX_LINK_WIDTH   X$lanes \
    plltype                      $pll \
    axisten_freq                 250 \
    axisten_if_width             [expr {$lane_bits * $lanes}]_bit \
    AXISTEN_IF_CQ_ALIGNMENT_MODE DWORD_Aligned \
    AXISTEN_IF_RQ_ALIGNMENT_MODE DWORD_Aligned \
    AXISTEN_IF_RC_STRADDLE       false \
    axisten_if_enable_client_tag true \
    en_parity                    false \
    aspm_support                 No_ASPM \
    PF0_INTERRUPT_PIN            NONE \
    pf0_msix_enabled             false \
    PF0_Use_Class_Code_Lookup_Assistant false
}

proc endpoint_settings {generation lanes site quad} {
  list \
    device_port_type        PCI_Express_Endpoint_device \
    {*}[pcie_settings $generation $lanes $site $quad] \
    vendor_id               1234 \
    PF0_DEVICE_ID           4E56 \
    PF0_SUBSYSTEM_VENDOR_ID 1234 \
    PF0_SUBSYSTEM_ID        4E56 \
    PF0_CLASS_CODE          018000 \
    pf0_bar0_64bit          true \
    pf0_bar0_prefetchable   false \
    pf0_bar0_scale          Megabytes \
    pf0_bar0_size           16 \
    pf0_msi_enabled         true \
    PF0_MSI_CAP_MULTIMSGCAP 1_vector \
    PF0_DEV_CAP_FUNCTION_LEVEL_RESET_CAPABLE true
}

proc make_pcie_host {name site quad} {
  make_ip pcie4_uscale_plus $name [endpoint_settings 3 4 $site $quad]
}

# `kind` is pcie4c_uscale_plus on a part with HBM. BAR2 has 4 GiB for each SSD of the build.
# The link is Gen3 x16 or Gen4 x8, which both make 512 bits.
proc make_pcie_peer {name kind site quad {generation 3} {lanes 16}} {
  make_ip $kind $name [list \
    {*}[endpoint_settings $generation $lanes $site $quad] \
    AXISTEN_IF_EXT_512_CQ_STRADDLE      true \
    AXISTEN_IF_EXT_512_CC_STRADDLE      true \
    AXISTEN_IF_EXT_512_RQ_STRADDLE      false \
    AXISTEN_IF_EXT_512_RC_STRADDLE      false \
    AXISTEN_IF_EXT_512_RC_4TLP_STRADDLE false \
    dedicate_perst                      false \
    pf0_dev_cap_max_payload             1024_bytes \
    pf0_bar2_enabled                    true \
    pf0_bar2_type                       Memory \
    pf0_bar2_64bit                      true \
    pf0_bar2_prefetchable               true \
    pf0_bar2_scale                      Gigabytes \
    pf0_bar2_size                       [expr {4 * $::ssds}] \
  ]
}

# A carrier's lane 0 is on the lowest transceiver, so the link trains with its lanes reversed.
proc make_pcie_root {name lanes site quad} {
  make_ip pcie4_uscale_plus $name [list \
    device_port_type                    Root_Port_of_PCI_Express_Root_Complex \
    {*}[pcie_settings 3 $lanes $site $quad] \
    PF0_CLASS_CODE                      060400 \
    PL_DISABLE_LANE_REVERSAL            false \
    dedicate_perst                      false \
    ins_loss_profile                    Chip-to-Chip \
    pf0_dev_cap_max_payload             1024_bytes \
    pf0_msi_enabled                     false \
    type1_membase_memlimit_enable       Enabled \
    type1_prefetchable_membase_memlimit 64bit_Enabled \
  ]
}
