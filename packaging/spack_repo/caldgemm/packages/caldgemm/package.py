from pathlib import Path

from spack.package import depends_on, license, requires, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage
from spack_repo.builtin.build_systems.cuda import CudaPackage


class Caldgemm(CMakePackage, CudaPackage):
    """Hybrid CPU and GPU BLAS and LAPACK for Linpack: a library, a drop-in BLAS, a patch for HPL,
    and the benchmark dgemm_bench."""

    # The checkout that holds this file.
    git = Path(__file__).resolve().parents[5].as_uri()

    license("MIT")

    version("main", branch="main")

    variant("opencl", default=False, description="Build the OpenCL backend and libclBLAS")
    variant("mpi", default=True, description="Build libcaldgemm_hpl, for the patched HPL")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("fmt@9:")
    depends_on("hwloc@2.2:")
    # The other threading models are not safe to call from several threads, or after fork().
    depends_on("openblas threads=pthreads")
    depends_on("cuda@12:", when="+cuda")
    depends_on("ocl-icd", when="+opencl")
    depends_on("opencl-clhpp@2.0.13:", when="+opencl", type="build")
    depends_on("mpi", when="+mpi")

    requires("%gcc@12:", when="%gcc", msg="caldgemm needs GCC 12 or later")
    requires("platform=linux")

    def cmake_args(self) -> list[str]:
        packages = {"cuda": "CUDAToolkit", "opencl": "OpenCL", "mpi": "MPI"}
        arguments = [self.define("BUILD_TESTING", False)]
        if self.spec.satisfies("+cuda") and not self.spec.satisfies("cuda_arch=none"):
            arguments.append(self.define_from_variant("CMAKE_CUDA_ARCHITECTURES", "cuda_arch"))
        for name, package in packages.items():
            is_enabled = self.spec.satisfies(f"+{name}")
            arguments.append(
                self.define(f"CMAKE_{'REQUIRE' if is_enabled else 'DISABLE'}_FIND_PACKAGE_{package}", True)
            )
        return arguments
