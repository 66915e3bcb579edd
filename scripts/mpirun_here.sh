#!/usr/bin/env bash
# mpirun for tests and benchmarks: on this machine alone, over shared memory and loopback, with any
# number of processes, and as root too.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=${OMPI_MCA_btl:-self,vader}
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
exec mpirun.openmpi --oversubscribe "$@"
