"""Small files of each format, each written by the format's own library."""

import mrcfile
import nibabel
import numpy as np
import pillow_heif
import pydicom
from astropy.io import fits
from PIL import Image

from condenoise.cli import main
from tests.condenoise.files.helpers import make_random_array

SERIES_UID = "1.2.3.4"


def create_dataset(pixels, photometric_interpretation="MONOCHROME2", bits_stored=None, **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.CTImageStorage
    dataset.SeriesInstanceUID = SERIES_UID
    dataset.PatientName = "Test^Phantom"
    dataset.ImageType = ["ORIGINAL", "PRIMARY", "AXIAL"]
    dataset.set_pixel_data(pixels, photometric_interpretation, bits_stored or 8 * pixels.itemsize)
    dataset.update(attributes)
    return dataset


def save_dataset(path, dataset):
    path.parent.mkdir(exist_ok=True)
    pydicom.dcmwrite(path, dataset, enforce_file_format=True)
    return path


def write_example(path, stack=None):
    """Write `stack` in the format of the suffix of `path`, or one color plane if the format has no stacks."""
    stack = make_random_array(3, 24, 120, dtype="i2") if stack is None else stack
    color = Image.fromarray(make_random_array(24, 24, 3))
    match path.suffixes[0]:
        case ".fits":
            fits.writeto(path, stack)
        case ".nii":
            nibabel.Nifti1Image(stack.T, np.eye(4)).to_filename(path)
        case ".dcm":
            save_dataset(path, create_dataset(stack))
        case ".mrc":
            mrcfile.new(path, stack, compression="gzip" if path.suffix == ".gz" else None).close()
        case ".heic":
            pillow_heif.from_pillow(color).save(path)
        case ".npy":
            np.save(path, stack)
        case ".pgm" | ".pbm":
            color.resize((96, 96)).convert("L" if path.suffix == ".pgm" else "1").save(path)
        case _:
            color.save(path)
    return path


def run_command(*arguments):
    assert main([str(argument) for argument in arguments]) == 0


def round_trip(source, *options):
    """Run the command on `source` with noise that changes no pixel, and return the path of the output."""
    output = source.with_name(f"out{''.join(source.suffixes)}")
    run_command("denoise", source, "-o", output, "--noise", "gaussian:0", *options)
    return output
