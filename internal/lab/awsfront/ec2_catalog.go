package awsfront

import (
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// ImageID is a custom x86_64 image that every account has.
const ImageID = "ami-0123456789abcdef0"

// AddInstanceType invents an instance type, or redescribes a real one. It is offered in the given zones, or in all.
func (a *Account) AddInstanceType(info ec2types.InstanceTypeInfo, zones ...string) {
	if len(zones) == 0 {
		zones = Zones
	}
	a.change(func() { a.invented[string(info.InstanceType)], a.offerings[string(info.InstanceType)] = info, zones })
}

// SetOfferings says in which zones, if any, an instance type is offered.
func (a *Account) SetOfferings(instanceType string, zones ...string) {
	a.change(func() { a.offerings[instanceType] = zones })
}

// AddImage registers a custom image.
func (a *Account) AddImage(architecture, rootDevice string) (id string) {
	id = newID("ami")
	a.change(func() { a.images[id] = newImage(id, architecture, rootDevice) })
	return id
}

func newImage(id, architecture, rootDevice string) ec2types.Image {
	return ec2types.Image{
		ImageId: &id, Name: new("custom-" + id), State: ec2types.ImageStateAvailable, PlatformDetails: new("Linux/UNIX"),
		Architecture: ec2types.ArchitectureValues(architecture), RootDeviceName: &rootDevice, RootDeviceType: ec2types.DeviceTypeEbs,
		BlockDeviceMappings: []ec2types.BlockDeviceMapping{{DeviceName: &rootDevice, Ebs: &ec2types.EbsBlockDevice{VolumeSize: new(int32(20))}}},
	}
}

var imageCatalog = catalog[ec2types.Image]{
	missing: missingID("InvalidAMIID.NotFound", "image id"),
	facets:  func(i ec2types.Image) facets { return facets{"image-id": {*i.ImageId}, "name": {*i.Name}} },
}

func (r *request) describeImages(in *ec2.DescribeImagesInput) (*ec2.DescribeImagesOutput, error) {
	found, err := imageCatalog.find(r.Account, r.images, in.ImageIds, in.Filters)
	return &ec2.DescribeImagesOutput{Images: found}, err
}

func (a *Account) instanceType(name string) (ec2types.InstanceTypeInfo, error) {
	if info, ok := a.invented[name]; ok {
		return info, nil
	}
	out, err := a.moto.catalog.DescribeInstanceTypes(a.ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(name)}})
	if hasCode(err, "InvalidInstanceType.NotFound") || err == nil && len(out.InstanceTypes) == 0 {
		err = refuse("InvalidInstanceType", "The following supplied instance types do not exist: [%s]", name)
	}
	if err != nil {
		return ec2types.InstanceTypeInfo{}, err
	}
	return out.InstanceTypes[0], nil
}

func (r *request) describeInstanceTypes(in *ec2.DescribeInstanceTypesInput) (*ec2.DescribeInstanceTypesOutput, error) {
	out := &ec2.DescribeInstanceTypesOutput{}
	candidates := sorted(r.invented)
	if len(in.InstanceTypes) > 0 {
		candidates = nil
	} else if recorded, err := r.moto.catalog.DescribeInstanceTypes(r.ctx, in); err != nil {
		return nil, err
	} else {
		out.InstanceTypes = where(recorded.InstanceTypes, func(t ec2types.InstanceTypeInfo) bool {
			_, redescribed := r.invented[string(t.InstanceType)]
			return !redescribed
		})
	}
	for _, name := range in.InstanceTypes {
		info, err := r.instanceType(string(name))
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, info)
	}
	for _, info := range candidates {
		f := facets{"instance-type": {string(info.InstanceType)}, "network-info.efa-supported": {strconv.FormatBool(maxEFAs(info) > 0)}}
		if passed, err := f.pass(nil, in.Filters); err != nil {
			return nil, err
		} else if passed {
			out.InstanceTypes = append(out.InstanceTypes, info)
		}
	}
	return out, nil
}

func (r *request) describeInstanceTypeOfferings(in *ec2.DescribeInstanceTypeOfferingsInput) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	return r.findOfferings(in)
}

func (a *Account) findOfferings(in *ec2.DescribeInstanceTypeOfferingsInput) (*ec2.DescribeInstanceTypeOfferingsOutput, error) {
	out, err := a.moto.catalog.DescribeInstanceTypeOfferings(a.ctx, in)
	if err != nil {
		return nil, err
	}
	out.InstanceTypeOfferings = where(out.InstanceTypeOfferings, func(o ec2types.InstanceTypeOffering) bool {
		_, replaced := a.offerings[string(o.InstanceType)]
		return !replaced
	})
	for _, name := range keys(a.offerings) {
		for _, location := range locations(in.LocationType, a.offerings[name]) {
			if passed, err := (facets{"instance-type": {name}, "location": {location}}).pass(nil, in.Filters); err != nil {
				return nil, err
			} else if passed {
				out.InstanceTypeOfferings = append(out.InstanceTypeOfferings,
					ec2types.InstanceTypeOffering{InstanceType: ec2types.InstanceType(name), Location: &location, LocationType: in.LocationType})
			}
		}
	}
	return out, nil
}

func locations(kind ec2types.LocationType, zones []string) []string {
	switch {
	case kind == ec2types.LocationTypeAvailabilityZone || len(zones) == 0:
		return zones
	case kind == ec2types.LocationTypeAvailabilityZoneId:
		return each(zones, zoneID)
	default:
		return []string{Region}
	}
}

func (a *Account) offeredZones(instanceType string) ([]string, error) {
	out, err := a.findOfferings(&ec2.DescribeInstanceTypeOfferingsInput{
		LocationType: ec2types.LocationTypeAvailabilityZone, Filters: filterOn("instance-type", instanceType),
	})
	if err != nil {
		return nil, err
	}
	return each(out.InstanceTypeOfferings, func(o ec2types.InstanceTypeOffering) string { return *o.Location }), nil
}

// deref gives the zero value for what a description leaves out.
func deref[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func maxEFAs(info ec2types.InstanceTypeInfo) int {
	return int(aws.ToInt32(deref(deref(info.NetworkInfo).EfaInfo).MaximumEfaInterfaces))
}

func nvidiaGPUs(info ec2types.InstanceTypeInfo) (count int) {
	for _, gpu := range deref(info.GpuInfo).Gpus {
		if aws.ToString(gpu.Manufacturer) == "NVIDIA" {
			count += int(aws.ToInt32(gpu.Count))
		}
	}
	return count
}

func isArm(info ec2types.InstanceTypeInfo) bool {
	return slices.Contains(deref(info.ProcessorInfo).SupportedArchitectures, ec2types.ArchitectureTypeArm64)
}
