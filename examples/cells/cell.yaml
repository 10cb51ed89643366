Description: One cell, with a password and a settings file of its own

Parameters:
  Name:
    Type: String
  Workers:
    Type: Number
    Default: 2

Resources:
  Password:
    Type: OS::Heat::RandomString
  Folder:
    Type: Belay::Local::Directory
    Properties:
      Path: !Sub cell-${Name}
  Settings:
    Type: Belay::Local::File
    Properties:
      Path: !Sub ${Folder}/settings.ini
      Mode: "0600"
      Content: !Sub |
        workers = ${Workers}
        password = ${Password.value}

Outputs:
  Settings:
    Value: !Ref Settings
