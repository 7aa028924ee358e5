"""NVMe over Fabrics controllers. Nothing here knows a transport."""
