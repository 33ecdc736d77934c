#include "caldgemm/blas/level3/resident_level3.hpp"

#include <numeric>

#include "caldgemm/blas/level3/device_matrix_cache.hpp"
#include "caldgemm/blas/level3/resident_tiles.hpp"
#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/cpu/unaligned.hpp"
#include "caldgemm/emulation/certificate.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

// A deeper native product is sliced, so that it starts before all of its operands are uploaded.
constexpr int64_t max_product_depth = 16384;
// Submission stays just far enough ahead to keep the link busy.
constexpr uint64_t max_resident_tiles_in_flight = 24;
// An event costs about as much as a launch, but the link would idle while one task launched many kernels.
constexpr size_t max_commands_per_task = 8;

struct OperandKinds {
  MemoryKind a, b, c;

  [[nodiscard]] bool has_device_operand() const {
    return a == MemoryKind::device || b == MemoryKind::device || c == MemoryKind::device;
  }
};

template <class T>
OperandKinds get_operand_kinds(const Level3<T, OnHost>& call, Device& device) {
  const auto get_kind = [&](const HostMatrix<const T>& matrix) {
    return device.get_memory_kind(matrix.data, as_bytes(matrix).span());
  };
  return {get_kind(call.a.stored), get_kind(call.b.stored), get_kind(call.c)};
}

// A diagonal block of the square operand is a general matrix in GEMM. The other triangle of a caller's matrix
// must not be written, so that needs a scratch matrix, which replaces the operand's copy in the workspace.
template <class T>
WorkspaceSize get_resident_workspace(const Level3<T, OnHost>& call, const OperandKinds& kinds) {
  using Cache = DeviceMatrixCache<T>;
  const int64_t leaf_order = std::min(call.order(), get_max_general_order(call.routine));
  const int64_t scratch_bytes = pad_rows(leaf_order) * leaf_order * int64_t{sizeof(T)};
  WorkspaceSize size{.a = Cache::count_bytes(call.a.stored, kinds.a),
                     .b = call.routine == Routine::syrk ? 0 : Cache::count_bytes(call.b.stored, kinds.b),
                     .tiles = call.is_in_place() ? 0 : Cache::count_bytes(call.c, kinds.c)};
  if (call.routine == Routine::symm && kinds.a == MemoryKind::device) size.a = scratch_bytes;
  if (call.is_rank_update() && kinds.c == MemoryKind::device) size.tiles = scratch_bytes;
  return size;
}

// The target of compute_level3_block(): it turns each step of the recursion into uploads and a task that
// depends on them.
template <class T>
class ResidentLevel3 {
 public:
  ResidentLevel3(Executor& executor, const Level3<T, OnHost>& call, const OperandKinds& kinds,
                 Arithmetic arithmetic)
      : executor_(executor),
        resources_(executor.get_resources()),
        call_(call),
        kinds_(kinds),
        arithmetic_(arithmetic),
        a_(executor, call.a.stored, kinds.a, resources_.workspace.a.get()),
        b_(executor, call.b.stored, kinds.b, resources_.workspace.b.get()) {
    const bool is_c_on_device = kinds.c == MemoryKind::device;
    const DeviceMatrix<T> output = is_c_on_device
                                       ? as_device_memory(call.c)
                                       : view_workspace(resources_.workspace.tiles, call.c.rows, call.c.cols);
    // The staging threads add beta * C in host memory.
    device_call_ = {
        call.routine,
        call.side,
        call.lower,
        call.unit,
        call.alpha,
        {a_.get_matrix(), call.a.transposed, call.a.conjugated},
        {(call.routine == Routine::syrk ? a_ : b_).get_matrix(), call.b.transposed, call.b.conjugated},
        is_c_on_device ? call.beta : T{},
        call.is_in_place() ? b_.get_matrix() : output,
        call.hermitian};
    if (!call.is_rank_update()) a_.restrict_to_triangle(call);
  }

  void run(const std::deque<Rect>& tiles, CommitLog& log) {
    const double area =
        std::transform_reduce(tiles.begin(), tiles.end(), 0.0, std::plus(),
                              [](const Rect& tile) { return static_cast<double>(tile.area()); });
    // In place, lines must be committed in the algorithm's order, so that recovery can continue from them.
    DownloadOptions options{.beta = call_.beta,
                            .log = &log,
                            .flops_per_element = count_flops(call_) / area,
                            .reversed = runs_backwards(call_),
                            .output_bytes = call_.c.rows * call_.c.cols * int64_t{sizeof(T)}};
    const Band band = !call_.is_rank_update() ? Band()
                      : call_.lower           ? Band{.min_offset = 0}
                                              : Band{.max_offset = 0};
    size_t next = 0;
    executor_.run([&] {
      if (next == tiles.size()) return Submission::finished;
      if (next - executor_.work.tiles >= max_resident_tiles_in_flight) return Submission::blocked;
      tile_ = options.block = tiles[next++];
      options.band = band.within(tile_);
      if (!call_.is_rank_update()) fetch_diagonal();
      compute_level3_block(*this, device_call_, tile_);
      flush_commands();
      finish_tile(options);
      return Submission::submitted;
    });
  }

  // `share` is the fraction of its flops that the call needs.
  void gemm(const Product<T, OnDevice>& product, double share = 1) {
    const auto [requested, layout] =
        resources_.emulator->choose_within_reserve(product.shape(), arithmetic_, precision_of<T>);
    if (requested && layout) return submit_emulated(product, *layout, share);
    if (requested) executor_.work.fallback_flops += share * count_flops(product);
    const int64_t k = product.a.cols();
    for (int64_t first = 0; first == 0 || first < k; first += max_product_depth) {
      const Product<T, OnDevice> slice = product.slice(first, std::min(max_product_depth, k - first));
      add_command({slice.a.stored, slice.b.stored, slice.c}, [slice](Stream& stream) { stream.gemm(slice); });
    }
  }

  [[nodiscard]] bool is_leaf(const Level3<T, OnDevice>& call) const {
    return call.is_in_place() ? StreamTarget<T>(*resources_.compute).is_leaf(call)
                              : call.order() <= get_max_general_order(call.routine);
  }

  void compute_leaf(const Level3<T, OnDevice>& call) {
    if (call.is_in_place())
      return add_command({call.a.stored, call.c},
                         [call](Stream& stream) { StreamTarget<T>(stream).compute_leaf(call); });
    call.is_rank_update() ? update_diagonal_block(call) : multiply_diagonal_block(call);
  }

 private:
  static DeviceMatrix<T> view_workspace(const Allocation& memory, int64_t rows, int64_t cols) {
    return {{memory.get(), 0}, rows, cols, pad_rows(rows)};
  }

  void copy_triangle(const TriangleCopy<T>& copy) {
    add_command({copy.from}, [copy](Stream& stream) { stream.get_solver_kernels().copy_triangle(copy); });
  }

  void multiply_diagonal_block(const Level3<T, OnDevice>& call) {
    const DeviceMatrix<const T>& a = call.a.stored;
    const DeviceMatrix<T> whole = kinds_.a == MemoryKind::device
                                      ? view_workspace(resources_.workspace.a, a.rows, a.cols)
                                      : DeviceMatrix<T>{{a.data.handle, a.data.offset}, a.rows, a.cols, a.ld};
    copy_triangle(
        {.from = a, .to = whole, .lower = call.lower, .hermitian = call.hermitian, .mirrors = true});
    call.side == Side::left ? gemm({call.alpha, {whole}, call.b, call.beta, call.c})
                            : gemm({call.alpha, call.b, {whole}, call.beta, call.c});
  }

  // Computes the whole block, of which one triangle is merged into C.
  void update_diagonal_block(const Level3<T, OnDevice>& call) {
    const bool needs_scratch = kinds_.c == MemoryKind::device;
    Level3<T, OnDevice> whole = call;
    whole.beta = T{};
    if (needs_scratch) whole.c = view_workspace(resources_.workspace.tiles, call.order(), call.order());
    for (int term = 0; term < call.count_terms(); ++term) gemm(whole.get_term(term), 0.5);
    if (needs_scratch)
      copy_triangle({.from = whole.c,
                     .to = call.c,
                     .lower = call.lower,
                     .hermitian = call.hermitian,
                     .beta = call.beta});
  }

  void finish_tile(const DownloadOptions& options) {
    const bool is_c_on_device = kinds_.c == MemoryKind::device;
    // A download counts its flops itself.
    const double flops = is_c_on_device ? options.flops_per_element * static_cast<double>(tile_.area()) : 0;
    const TaskPtr last = is_c_on_device
                             ? last_task_
                             : executor_.download(device_call_.c.block(tile_), call_.c.block(tile_),
                                                  MemoryKind::pageable, last_task_, options);
    last->on_finish = [this, flops] {
      ++executor_.work.tiles;
      executor_.work.flops += flops;
    };
  }

  // Consecutive commands that depend on the same uploads form one task.
  void add_command(std::initializer_list<DeviceMatrix<const T>> operands, Command command) {
    for (const DeviceMatrix<const T>& operand : operands) {
      a_.fetch(operand);
      b_.fetch(operand);
    }
    if (commands_.size() == max_commands_per_task || upload_ != executor_.get_last_upload()) flush_commands();
    upload_ = executor_.get_last_upload();
    commands_.push_back(std::move(command));
  }

  // With `computes_norms`, the next task reads this one's result on the host.
  void flush_commands(bool computes_norms = false) {
    if (commands_.empty()) return;
    const TaskSpec spec{.stream = resources_.compute.get(),
                        .block = tile_,
                        .dependencies = {upload_},
                        .host_dependency = norms_,
                        .pauses_downloads = computes_norms};
    last_task_ = executor_.submit(spec, [commands = std::exchange(commands_, {})](Stream& stream) {
      for (const Command& command : commands) command(stream);
    });
    norms_ = computes_norms ? last_task_ : nullptr;
  }

  // A solve's products read what earlier tasks write, so their norms are computed on the same stream.
  void submit_emulated(const Product<T, OnDevice>& product, const int8::Layout& layout, double share) {
    const auto emulation =
        std::make_shared<int8::EmulatedProduct>(resources_.emulator->begin_product(layout, arithmetic_));
    flush_commands();
    add_command({product.a.stored, product.b.stored},
                [=](Stream& stream) { emulation->compute_sample_norms(stream, product); });
    flush_commands(true);
    add_command({}, [=](Stream& stream) { emulation->compute_remaining_norms(stream, product); });
    flush_commands(true);
    add_command({product.c}, [=, this](Stream& stream) {
      const double emulated_flops = emulation->multiply_all(stream, product);
      executor_.work.emulated_flops += share * emulated_flops;
      executor_.work.fallback_flops += share * (count_flops(product) - emulated_flops);
    });
  }

  // Block by block, the tile's lines of B would be uploaded in short runs, and each kernel would wait for its
  // own.
  void fetch_diagonal() {
    const Lines along =
        call_.side == Side::left ? Lines{tile_.row, tile_.rows} : Lines{tile_.col, tile_.cols};
    a_.fetch(device_call_.diagonal(along).a.stored);
    b_.fetch(device_call_.b.stored.block(tile_));
  }

  Executor& executor_;
  DeviceResources& resources_;
  const Level3<T, OnHost>& call_;
  OperandKinds kinds_;
  Arithmetic arithmetic_;
  DeviceMatrixCache<T> a_, b_;
  Level3<T, OnDevice> device_call_;
  Rect tile_;
  std::vector<Command> commands_;  // Not yet submitted. They depend on `upload_` and `norms_`.
  TaskPtr upload_, norms_, last_task_;
};

bool try_reserve_operands(DeviceResources& resources, const WorkspaceSize& size, const Settings& settings) {
  try {
    (void)resources.compute->get_solver_kernels();
    return resources.try_reserve_workspace(size, settings.reproducible);
  } catch (const Error& error) {
    if (error.status() == CALDGEMM_INVALID_SETTING ||
        (error.status() == CALDGEMM_OUT_OF_MEMORY && !settings.reproducible))
      return false;
    throw;
  }
}

template <class T>
bool try_reserve_emulation(DeviceResources& resources, const Level3<T, OnHost>& call,
                           const OperandKinds& kinds, Arithmetic arithmetic, const Settings& settings) {
  int8::Emulator& emulator = *resources.emulator;
  const Tiling tiling = choose_tiling(call, true, settings);
  const Shape largest = get_largest_product(call, tiling);
  if (!emulator.is_candidate(largest, arithmetic, precision_of<T>)) return false;
  // Thick tiles are slower than thin ones if their products are not emulated. The sample is read on the
  // host.
  if (arithmetic == Arithmetic::automatic && !kinds.has_device_operand() &&
      !int8::is_likely_certifiable(int8::get_lines(find_costliest_product(call, tiling))))
    return false;
  std::optional<int8::Layout> layout = emulator.find_layout(largest, precision_of<T>);
  if (!layout) return false;
  layout->trim_spare_bytes(int8::get_max_retained_bytes(resources.device->get_info()) -
                           resources.workspace.size.get_total());
  emulator.reserve_host_norms(call.c.rows + call.c.cols);
  return emulator.reserve(layout->bytes());
}

}  // namespace

template <class T>
int64_t get_max_resident_breadth(const Level3<T, OnHost>& call, Device& device, const Settings& settings) {
  const DeviceInfo& info = device.get_info();
  const OperandKinds kinds = get_operand_kinds(call, device);
  int64_t budget = settings.device_memory.value_or(info.memory);
  // Emulation needs a part of it.
  if (int8::get_arithmetic(settings) != Arithmetic::native) budget -= budget / 4;
  const int64_t memory = std::min(budget, info.memory / 2);
  const auto fits = [&](int64_t breadth) {
    const WorkspaceSize size = get_resident_workspace(call.slice({0, breadth}), kinds);
    return size.get_total() <= memory && std::max({size.a, size.b, size.tiles}) <= info.max_allocation;
  };
  int64_t breadth = call.breadth();
  while (breadth > 0 && !fits(breadth)) breadth = breadth * 7 / 8;
  return breadth;
}

template <class T>
bool try_resident_level3(const Level3<T, OnHost>& call, const DeviceShare& share, const Settings& settings,
                         CommitLog& log) {
  bool is_reserved = false;
  const OperandKinds kinds = get_operand_kinds(call, share.worker->get_device());
  // Also after a fault, since recovery does not revisit the committed blocks.
  const auto clear_diagonal = [&](const Level3<T, OnHost>* /*call*/) {
    if (!is_reserved || !call.hermitian || !call.is_rank_update() || kinds.c == MemoryKind::device) return;
    for (int64_t i = 0; i < call.order(); ++i) clear_imaginary_part(call.c.data + i + i * call.c.ld);
  };
  const std::unique_ptr<const Level3<T, OnHost>, decltype(clear_diagonal)> clear_on_exit(&call,
                                                                                         clear_diagonal);
  share.execute([&](Executor& executor) {
    is_reserved =
        try_reserve_operands(executor.get_resources(), get_resident_workspace(call, kinds), settings);
    if (!is_reserved) return;
    if (kinds.has_device_operand()) executor.get_device().synchronize_application();
    const bool is_requested = share.arithmetic != Arithmetic::native;
    const bool emulates = is_requested && try_reserve_emulation(executor.get_resources(), call, kinds,
                                                                share.arithmetic, settings);
    executor.is_emulation_expected = is_requested && !emulates;
    executor.restart_clock();
    ResidentLevel3<T>(executor, call, kinds, emulates ? share.arithmetic : Arithmetic::native)
        .run(list_tiles(call, choose_tiling(call, emulates, settings)), log);
  });
  return is_reserved;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                    \
  template int64_t get_max_resident_breadth(const Level3<T, OnHost>&, Device&, const Settings&);   \
  template bool try_resident_level3(const Level3<T, OnHost>&, const DeviceShare&, const Settings&, \
                                    CommitLog&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
