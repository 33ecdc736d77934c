#include "tools/dgemm_bench/cluster/mpi_job.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/output/progress.hpp"

namespace caldgemm::bench {
namespace {

// The value of MPI_THREAD_FUNNELED in Open MPI's ABI and in MPICH's.
constexpr int mpi_thread_funneled = 1;

// 0 outside a launcher. An MPI launcher comes first: under one, Slurm's count is that of its daemons.
int64_t get_launched_rank_count() {
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* count = std::getenv(variable)) return std::strtoll(count, nullptr, 10);
  }
  return 0;
}

// Those that speak the launcher's protocol: Open MPI takes PMIx, and the MPICH family PMI or PMIx.
std::vector<const char*> list_mpi_libraries() {
  if (std::getenv("OMPI_COMM_WORLD_SIZE") != nullptr) return {"libmpi.so.40"};
  std::vector<const char*> names{"libmpi.so.12", "libmpich.so.12"};
  if (std::getenv("PMI_SIZE") != nullptr) return names;
  if (std::getenv("PMIX_RANK") == nullptr) return {};
  names.insert(names.begin(), "libmpi.so.40");
  return names;
}

template <class Function>
Function* find_mpi_function(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

// Returns false if the launcher offers no way to start MPI. A preloaded library takes precedence.
bool load_mpi_library(int64_t rank_count) {
  if (find_mpi_function<int()>("MPI_Finalize") != nullptr) return true;
  const std::vector<const char*> names = list_mpi_libraries();
  if (names.empty()) return false;
  std::vector<std::string> causes;
  for (const char* name : names) {
    if (dlopen(name, RTLD_NOW | RTLD_GLOBAL) != nullptr) return true;
    causes.emplace_back(dlerror());
  }
  throw_error(CALDGEMM_INVALID_SETTING,
              "{} ranks were launched, but MPI cannot be loaded ({}); add its directory to LD_LIBRARY_PATH, "
              "name it in LD_PRELOAD, or pass --no-mpi",
              rank_count, fmt::join(causes, "; "));
}

}  // namespace

Flag make_no_mpi_flag(bool& is_standalone) {
  return make_switch_flag("--no-mpi", "Under mpirun or srun, run each rank on its own", is_standalone);
}

MpiCommunicator* join_mpi_job() {
  const int64_t rank_count = get_launched_rank_count();
  if (rank_count < 2) return nullptr;
  if (!load_mpi_library(rank_count)) {
    print_warning(
        "this task runs on its own, since srun offers no PMI; pass --mpi=pmix or --mpi=pmi2 to srun");
    return nullptr;
  }
  int provided = 0;
  find_mpi_function<int(int*, char***, int, int*)>("MPI_Init_thread")(nullptr, nullptr, mpi_thread_funneled,
                                                                      &provided);
  MpiCommunicator& world = load_mpi_world();
  if (world.get_size() == 1) {
    throw_error(CALDGEMM_INVALID_SETTING,
                "{} ranks were launched, but MPI has 1; name the launcher's MPI library in LD_PRELOAD, or "
                "pass --no-mpi",
                rank_count);
  }
  if (world.get_rank() > 0) Progress::disable_output();
  return &world;
}

ExitCode call_or_abort(MpiCommunicator& world, const std::function<ExitCode()>& work) {
  try {
    return work();
  } catch (const std::exception& error) {
    abort_with_cause(&world, error.what());
  }
}

ExitCode run_mpi_job(MpiCommunicator& world, const std::function<ExitCode()>& work) {
  const ExitCode code = call_or_abort(world, work);
  find_mpi_function<int()>("MPI_Finalize")();
  return world.get_rank() == 0 ? code : exit_verified;
}

int find_first_rank(Communicator& communicator, const std::string& key) {
  const std::vector<size_t> hashes = communicator.all_gather(std::hash<std::string>()(key));
  return static_cast<int>(std::ranges::find(hashes, hashes[communicator.get_rank()]) - hashes.begin());
}

std::vector<std::string> gather_texts(Communicator& communicator, int destination, std::string text) {
  struct Envelope {
    int64_t destination, size;
  };
  const int own_rank = communicator.get_rank();
  const std::vector<Envelope> envelopes = communicator.all_gather(Envelope{destination, std::ssize(text)});
  std::vector<std::string> texts(envelopes.size());
  std::vector<Message> sends;
  std::vector<Message> receives;
  if (destination == own_rank) {
    texts[own_rank] = text;
  } else {
    sends.push_back({destination, std::as_writable_bytes(std::span(text))});
  }
  for (int rank = 0; rank < communicator.get_size(); ++rank) {
    if (rank == own_rank || envelopes[rank].destination != own_rank) continue;
    texts[rank].resize(envelopes[rank].size);
    receives.push_back({rank, std::as_writable_bytes(std::span(texts[rank]))});
  }
  communicator.exchange(sends, receives);
  std::erase(texts, "");
  return texts;
}

}  // namespace caldgemm::bench
