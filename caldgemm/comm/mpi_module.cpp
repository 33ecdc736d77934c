#include "caldgemm/comm/mpi_module.hpp"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"
#include "caldgemm/platform/shared_library.hpp"

namespace caldgemm {
namespace {

// The module's name for the ABI of the MPI in the file `library`, which reports `version`.
std::string identify_mpi_abi(std::string_view library, std::string_view version) {
  // The standard ABI of MPI 5 has other handles than the implementation behind it.
  if (library.find("libmpi_abi") != std::string_view::npos) return "other";
  if (dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world") != nullptr) return "openmpi";
  for (const std::string_view name : {"MPICH", "MVAPICH", "Intel(R) MPI"}) {
    if (version.find(name) != std::string_view::npos) return "mpich";
  }
  return "other";
}

}  // namespace

MpiCommunicator& load_mpi_world() {
  // Its arguments are the same in all ABIs.
  void* const get_version = dlsym(RTLD_DEFAULT, "PMPI_Get_library_version");
  Dl_info library{};
  if (get_version == nullptr || dladdr(get_version, &library) == 0)
    throw_error(CALDGEMM_SYSTEM_ERROR,
                "the program has loaded no shared library of MPI 3 or later; link MPI dynamically");
  std::string version(size_t{1} << 16, '\0');
  int length = 0;
  reinterpret_cast<int (*)(char*, int*)>(get_version)(version.data(), &length);
  version.resize(version.find_first_of(std::string_view("\n\0", 2)));
  const std::string path =
      get_module_path(fmt::format("mpi_{}", identify_mpi_abi(library.dli_fname, version)));
  if (!std::filesystem::exists(path)) {
    throw_error(CALDGEMM_SYSTEM_ERROR,
                "the program uses {} ({}), but {} does not exist; build caldgemm with -DMPI_C_COMPILER set "
                "to the mpicc "
                "that built it",
                library.dli_fname, version, path);
  }
  return *SharedLibrary(path).function<decltype(caldgemm_get_mpi_world_v2)>("caldgemm_get_mpi_world_v2")();
}

void abort_with_cause(MpiCommunicator* world, std::string_view cause) noexcept {
  const std::string rank = world != nullptr ? "rank " + std::to_string(world->get_rank()) : "a rank";
  print_warning(rank + " on " + get_host_name() + ": " + std::string(cause));
  if (world != nullptr) world->abort_job();
  // A launcher ends the job when a rank exits without MPI_Finalize.
  std::_Exit(1);
}

}  // namespace caldgemm
