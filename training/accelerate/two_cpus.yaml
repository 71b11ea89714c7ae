# Two processes on one machine's CPU. accelerate calls torch's launcher MULTI_GPU; with use_cpu it needs no GPU or MPI.
compute_environment: LOCAL_MACHINE
distributed_type: MULTI_GPU
use_cpu: true
num_processes: 2
