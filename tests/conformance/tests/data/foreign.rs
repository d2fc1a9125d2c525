//! Other crates' types, behind the features of their names.

use conformance::assert_fails;
use half::{bf16, f16};
use nalgebra::{Matrix2, Point2, UnitQuaternion, Vector2, Vector3};
use ndarray::{Array2, ArrayView2, ArrayViewMut1, ShapeBuilder, array, s};
use num_complex::Complex;
use omp::ErrorKind::Mapping;
use omp::prelude::*;

use crate::support::*;

#[test]
#[offload]
fn complex_numbers_are_plain() {
    let (mut z, i) = (vec![Complex::new(1.0, 2.0), Complex::new(-3.0, 0.5)], Complex::new(0.0, 1.0));
    #[omp(target teams distribute parallel for)]
    for k in 0..2 {
        z[k] *= i;
    }
    assert_eq!(z, [Complex::new(-2.0, 1.0), Complex::new(-0.5, -3.0)]);
}

#[test]
#[offload]
fn half_precision_numbers_are_plain() {
    let (x, mut y) = ([1.5, -2.0].map(f16::from_f32), [bf16::ZERO; 2]);
    #[omp(target teams distribute parallel for)]
    for k in 0..2 {
        y[k] = bf16::from_f32(2.0 * x[k].to_f32());
    }
    assert_eq!(y.map(bf16::to_f32), [3.0, -4.0]);
}

#[test]
#[offload]
fn nalgebras_fixed_sizes_are_plain() {
    let (turn, shift) = (Matrix2::new(0.0, -1.0, 1.0, 0.0), Vector2::new(10.0, 20.0));
    let mut points = vec![Point2::new(1.0, 2.0), Point2::new(3.0, 4.0)];
    #[omp(target teams distribute parallel for)]
    for point in points.iter_mut() {
        *point = turn * *point + shift;
    }
    assert_eq!(points, [Point2::new(8.0, 21.0), Point2::new(6.0, 23.0)]);

    let rotation = UnitQuaternion::from_axis_angle(&Vector3::z_axis(), 1.0);
    omp!(target enter data map(to: rotation));
    assert_eq!(on_device(&rotation), rotation);
    omp!(target exit data map(delete: rotation));
}

#[target]
fn weigh_rows(matrix: ArrayView2<'_, f64>, sums: &mut ArrayViewMut1<'_, f64>) {
    for row in 0..matrix.nrows() {
        sums[row] = (0..matrix.ncols()).map(|column| (column + 1) as f64 * matrix[[row, column]]).sum();
    }
}

#[test]
fn ndarray_views_keep_their_shape_and_strides() {
    let (matrix, mut sums) = (array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], array![0.0, 0.0, 0.0]);
    weigh_rows(matrix.view(), &mut sums.view_mut());
    assert_eq!(sums, array![14.0, 32.0, 0.0]);
    weigh_rows(matrix.t(), &mut sums.view_mut());
    assert_eq!(sums, array![9.0, 12.0, 15.0]);
    weigh_rows(matrix.slice(s![1.., ..]), &mut sums.slice_mut(s![2..]));
    weigh_rows(matrix.slice(s![..0, ..]), &mut sums.view_mut());
    assert_eq!(sums, array![9.0, 12.0, 32.0]);
    weigh_rows(matrix.slice(s![..;-1, ..;-1]), &mut sums.slice_mut(s![..;-1]));
    assert_eq!(sums, array![9.0, 10.0, 28.0]);
}

#[test]
fn an_ndarray_view_with_gaps_is_an_error() {
    let (matrix, mut sums) = (Array2::ones((2, 4)), array![0.0, 0.0]);
    let view = matrix.slice(s![.., ..;2]);
    assert_fails(Mapping, &["`matrix`", "side by side"], || weigh_rows(view, &mut sums.view_mut()));
}

#[test]
#[offload]
fn an_owned_ndarray_stays_between_regions() {
    let mut grid = Array2::<i32>::zeros((2, 3).f());
    #[omp(target data map(tofrom: grid))]
    {
        for _ in 0..2 {
            #[omp(target)]
            {
                grid[[0, 2]] += 1;
                grid[[1, 0]] += grid.ncols() as i32;
            }
        }
        assert_eq!(grid[[0, 2]], 0);
    }
    assert_eq!(grid, array![[0, 0, 2], [6, 0, 0]]);
}

#[test]
fn generators_keep_their_state_on_the_device_between_launches() {
    use omp::Bitwise;
    use rand_xoshiro::Xoshiro256PlusPlus;
    use rand_xoshiro::rand_core::{RngCore, SeedableRng};

    #[target]
    fn draw(generators: &mut [Bitwise<Xoshiro256PlusPlus>], drawn: &mut [u64]) {
        #[omp(teams distribute parallel for)]
        for i in 0..drawn.len() {
            drawn[i] = generators[i].next_u64();
        }
    }

    let mut serial: Vec<_> = (0..5).map(Xoshiro256PlusPlus::seed_from_u64).collect();
    // SAFETY: the generator is four integers.
    let generators: Vec<_> = serial.iter().map(|it| unsafe { Bitwise::new_unchecked(it.clone()) }).collect();
    let (mut generators, mut drawn) = (Resident::new(generators).unwrap(), [0; 5]);
    for _ in 0..3 {
        draw(generators.device_mut(), &mut drawn);
        assert_eq!(Vec::from(drawn), serial.iter_mut().map(RngCore::next_u64).collect::<Vec<_>>());
    }
    assert!(generators.into_inner().unwrap().into_iter().map(Bitwise::into_inner).eq(serial));
}

#[test]
fn a_type_that_bytemuck_vouches_for_needs_no_unsafe() {
    use std::num::NonZeroI128;

    use omp::Bitwise;

    #[target]
    fn scale(values: &mut [Bitwise<NonZeroI128>], factor: Bitwise<NonZeroI128>) -> Bitwise<NonZeroI128> {
        #[omp(teams distribute parallel for)]
        for value in values.iter_mut() {
            **value = value.saturating_mul(*factor);
        }
        Bitwise::new(-*factor)
    }

    let number = |value| NonZeroI128::new(value).unwrap();
    let mut values = [1, -2, 1 << 100].map(number);
    assert_eq!(*scale(Bitwise::slice_mut(&mut values), Bitwise::new(number(3))), number(-3));
    assert_eq!(values, [3, -6, 3 << 100].map(number));
}

#[cfg(omp_gpu)]
#[test]
#[offload]
fn glams_types_cross_and_compute_as_on_the_host() {
    use glam::{DVec3, IVec3, Mat4, Quat, Vec3, Vec3A, Vec4};

    /// It uses each of the host's vector instructions that the compiler knows by name.
    fn step(point: Vec3A, turn: Quat, shift: Mat4) -> (Vec3A, Vec4, IVec3) {
        let moved = shift.inverse().transform_point3a(turn * point).normalize_or_zero();
        let odd = Vec4::new(f32::NAN, -0.0, 3e9, point.x * 2.5);
        let masks = [odd.cmpeq(odd), odd.cmpne(odd), odd.cmplt(Vec4::ONE), odd.cmpge(Vec4::ZERO), odd.is_nan_mask()];
        let bits = masks.into_iter().fold(0, |bits, mask| bits << 4 | mask.bitmask());
        let ends = odd.min(Vec4::ZERO) + Vec4::ZERO.max(odd.with_x(1.0)).floor();
        (moved.clamp(Vec3A::splat(-0.5), Vec3A::splat(0.7)), ends, point.as_ivec3().with_z(bits as i32))
    }

    let points: Vec<_> = (0..9).map(|i| Vec3A::new(i as f32 - 4.5, 1.0, 0.25 * i as f32)).collect();
    let (turn, shift) = (Quat::from_rotation_y(0.3), Mat4::from_translation(Vec3::new(1.0, 2.0, 3.0)));
    let expected: Vec<_> = points.iter().map(|&point| step(point, turn, shift)).collect();
    for on_device in [false, true] {
        let (mut results, mut sum) = (vec![Default::default(); 9], DVec3::ZERO);
        #[omp(target teams distribute parallel for if(on_device) reduction(+: sum))]
        for i in 0..9 {
            results[i] = step(points[i], turn, shift);
            sum += points[i].as_dvec3();
        }
        assert_eq!((results, sum), (expected.clone(), DVec3::new(-4.5, 9.0, 9.0)));
    }
}
