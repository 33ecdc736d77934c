// The device interface's contract, on each backend.
#include <caldgemm/error.hpp>

#include "tests/support/matrices.hpp"
#include "tests/support/targets.hpp"

namespace caldgemm::testing {
namespace {

class StreamConformance : public OnEachBackend {};

OwnedMatrix<double> uploaded(Device& device, Stream& stream, const HostMatrix<const double>& matrix) {
  auto copy = allocate_matrix<double>(device, matrix.rows, matrix.cols, matrix.rows + 3);
  stream.upload(matrix, copy);
  return copy;
}

TEST_P(StreamConformance, CopiesAndZeroesOnlyTheBlock) {
  Random random(1);
  const DevicePtr device = create_device();
  const IntegerMatrix source(37, 29, 2, random);
  const IntegerMatrix result(37, 29, 2, random);
  const auto stream = device->create_stream(Priority::high);
  const auto matrix = uploaded(*device, *stream, source.argument());
  const auto other = allocate_matrix<double>(*device, 5, 7, 6);
  stream->copy(matrix.block(1, 2, 5, 7), other);
  stream->copy(other, matrix.block(20, 11, 5, 7));
  stream->zero(matrix.block(30, 3, 4, 9));
  stream->download(matrix, result.argument());
  stream->synchronize();

  const HostMatrix<double> expected = source.argument();
  for (int64_t e = 0; e < 35; ++e) expected(20 + e % 5, 11 + e / 5) = expected(1 + e % 5, 2 + e / 5);
  for (int64_t e = 0; e < 36; ++e) expected(30 + e % 4, 3 + e / 4) = 0;
  EXPECT_TRUE(have_same_values(result.contents(), source.contents()));
}

TEST_P(StreamConformance, MultipliesAcrossStreamsInTheOrderOfEvents) {
  const DevicePtr device = create_device();
  for (uint64_t seed = 0; seed < 24; ++seed) {
    Random random(seed);
    ProblemSpec spec = draw_spec(random, 90);
    if (seed % 8 == 6) spec.shape.k = 0;
    if (seed % 8 == 7) spec.alpha = 0;
    ExactProblem problem(spec, random);
    if (spec.alpha == 0) problem.a.fill(NAN);
    const HostProduct p = problem.product();
    const auto in = device->create_stream(Priority::normal);
    const auto compute = device->create_stream(Priority::normal);
    const auto a = uploaded(*device, *in, p.a.stored);
    const auto b = uploaded(*device, *in, p.b.stored);
    const auto c = uploaded(*device, *in, p.c);
    compute->wait(in->record());
    compute->gemm({p.alpha, {a, p.a.transposed}, {b, p.b.transposed}, p.beta, c});
    in->wait(compute->record());
    in->download(c, p.c);
    const EventPtr end = in->record();
    end->wait();
    EXPECT_TRUE(end->is_complete());
    ASSERT_TRUE(problem.is_solved());
  }
}

TEST_P(StreamConformance, ReachesPastFourGibibytesOfABuffer) {
  constexpr int64_t far = (int64_t{5} << 30) / sizeof(double) + 3;
  const DevicePtr device = create_device();
  if (device->get_info().uses_host_cores || device->get_info().max_allocation < int64_t{6} << 30)
    GTEST_SKIP() << "its buffers are too small";
  Random random(1);
  const ExactProblem problem({{37, 29, 20}}, random);
  const HostProduct p = problem.product();
  const auto whole = allocate_matrix<double>(*device, far + 10'000, 1, far + 10'000);
  const auto stream = device->create_stream(Priority::normal);
  const auto place = [&](int64_t offset, const HostMatrix<const double>& matrix) {
    const DeviceMatrix<double> there{whole.data + far + offset, matrix.rows, matrix.cols, matrix.rows + 5};
    stream->upload(matrix, there);
    return there;
  };
  const DeviceMatrix<double> c = place(0, p.c);
  stream->gemm({p.alpha, {place(3000, p.a.stored)}, {place(6000, p.b.stored)}, p.beta, c});
  stream->download(c, p.c);
  stream->synchronize();
  EXPECT_TRUE(problem.is_solved());
}

TEST_P(StreamConformance, HonorsItsBudgetAndReusesFreedMemory) {
  const DevicePtr device = create_device();
  device->set_budget(1 << 20);
  Allocation most = device->allocate(900'000);
  EXPECT_EQ(device->get_available_memory(), (1 << 20) - 900'000);
  EXPECT_THROW((void)device->allocate(200'000), Error);
  most.reset();
  EXPECT_EQ(device->get_available_memory(), 1 << 20);
}

TEST_P(StreamConformance, TreatsPartlyPinnedMemoryAsPageable) {
  const DevicePtr device = create_device();
  const Allocation pinned = device->allocate_pinned(1 << 20);
  const std::vector<double> pageable(100);
  EXPECT_EQ(device->get_memory_kind(pageable.data(), 800), MemoryKind::pageable);
  EXPECT_EQ(device->get_memory_kind(static_cast<char*>(pinned.get()) + 4096, 1 << 20), MemoryKind::pageable);
  if (device->get_info().uses_host_cores) return;
  EXPECT_EQ(device->get_memory_kind(static_cast<char*>(pinned.get()) + 4096, 4096), MemoryKind::pinned);
}

CALDGEMM_ON_EACH_BACKEND(StreamConformance);

}  // namespace
}  // namespace caldgemm::testing
