# The same objects as network.tf.
Transform: AWS::LanguageExtensions
Mappings:
  Zones:
    "0": {Name: us-east-1a}
    "1": {Name: us-east-1b}
    "2": {Name: us-east-1c}
Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/16}
  Gateway:
    Type: AWS::EC2::InternetGateway
  Attachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
  PublicTable:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PublicRoute:
    Type: AWS::EC2::Route
    DependsOn: Attachment
    Properties: {RouteTableId: !Ref PublicTable, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}
  Bucket:
    Type: AWS::S3::Bucket

  Fn::ForEach::Zones:
    - Z
    - ["0", "1", "2"]
    - Public${Z}:
        Type: AWS::EC2::Subnet
        Properties:
          VpcId: !Ref Vpc
          AvailabilityZone: !FindInMap [Zones, !Ref Z, Name]
          CidrBlock: !Sub 10.0.${Z}.0/24
      Private${Z}:
        Type: AWS::EC2::Subnet
        Properties:
          VpcId: !Ref Vpc
          AvailabilityZone: !FindInMap [Zones, !Ref Z, Name]
          CidrBlock: !Sub 10.0.1${Z}.0/24
      Address${Z}:
        Type: AWS::EC2::EIP
        Properties: {Domain: vpc}
      Nat${Z}:
        Type: AWS::EC2::NatGateway
        DependsOn: Attachment
        Properties:
          AllocationId: !GetAtt [!Sub "Address${Z}", AllocationId]
          SubnetId: {Ref: !Sub "Public${Z}"}
      PrivateTable${Z}:
        Type: AWS::EC2::RouteTable
        Properties: {VpcId: !Ref Vpc}
      PrivateRoute${Z}:
        Type: AWS::EC2::Route
        Properties:
          RouteTableId: {Ref: !Sub "PrivateTable${Z}"}
          DestinationCidrBlock: 0.0.0.0/0
          NatGatewayId: {Ref: !Sub "Nat${Z}"}
      PublicAssociation${Z}:
        Type: AWS::EC2::SubnetRouteTableAssociation
        Properties:
          RouteTableId: !Ref PublicTable
          SubnetId: {Ref: !Sub "Public${Z}"}
      PrivateAssociation${Z}:
        Type: AWS::EC2::SubnetRouteTableAssociation
        Properties:
          RouteTableId: {Ref: !Sub "PrivateTable${Z}"}
          SubnetId: {Ref: !Sub "Private${Z}"}
      Group${Z}:
        Type: AWS::EC2::SecurityGroup
        Properties:
          VpcId: !Ref Vpc
          GroupDescription: cluster
          SecurityGroupIngress: [{IpProtocol: tcp, FromPort: 6443, ToPort: 6443, CidrIp: 10.0.0.0/16}]

  Fn::ForEach::Roles:
    - Name
    - [Control, Worker]
    - ${Name}Role:
        Type: AWS::IAM::Role
        Properties:
          AssumeRolePolicyDocument:
            Version: "2012-10-17"
            Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: ec2.amazonaws.com}}]
      ${Name}Profile:
        Type: AWS::IAM::InstanceProfile
        Properties:
          Roles: [{Ref: !Sub "${Name}Role"}]
